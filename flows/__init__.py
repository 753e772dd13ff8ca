"""The workspace, its parameters, the function behind each stage, and the Prefect flow over them."""
