"""A workspace: its paths, parameters, lock and kept engines."""
