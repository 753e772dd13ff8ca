"""Looks for keys on which an engine and its game disagree, from pixels alone."""
