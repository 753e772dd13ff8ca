"""The function behind each stage of dvc.yaml. They need neither Prefect, DVC nor MLflow."""
