"""MLflow: runs, the registry of engines, and the pages that show them."""
