"""Arena, the built-in fighting game."""
