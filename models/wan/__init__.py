"""Wan2.1: its checkpoints, its VAE as a codec, and that VAE's smaller decoders."""
