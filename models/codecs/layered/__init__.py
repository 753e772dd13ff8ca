"""A codec that takes a frame apart into backdrop, displays and sprites. It learns them from pixels and keys alone."""
