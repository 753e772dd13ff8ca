"""Turns footage that was captured outside lockstep, and its keys, into episodes."""
