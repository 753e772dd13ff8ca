"""Wan2.1's VAE as a codec, and its smaller decoders."""
