"""The one training loop, its data, and one objective a stage."""
