"""The things that get scored."""
