"""The server and the page on which people play the engine or record the real game."""
