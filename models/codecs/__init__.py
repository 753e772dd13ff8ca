"""The kinds of video codec behind one interface. Each folder has a config and a codec."""
