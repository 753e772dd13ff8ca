"""Emulator hosts and trainers on a Prefect server: deployments, workers, and the work that they hand each other."""
