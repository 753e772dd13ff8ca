"""The networks, and the streaming engine that plays them."""
