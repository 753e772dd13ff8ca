"""A codec that takes a frame apart into scene, fighters and gauges. It learns them from pixels and keys alone."""
