"""The drill: real servers and workers in separate folders, put through faults. docs/operations.md describes it."""
