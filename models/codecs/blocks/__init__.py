"""A small codec whose latents are a grid, with one cell for each block of pixels."""
