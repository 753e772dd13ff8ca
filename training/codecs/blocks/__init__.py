"""How the block codec is trained."""
