"""Speed and memory at a profile's size, on random weights. They need no data, game or download."""
