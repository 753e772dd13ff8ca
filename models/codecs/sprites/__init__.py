"""A codec whose latents describe each fighter, where the others describe each block of pixels."""
