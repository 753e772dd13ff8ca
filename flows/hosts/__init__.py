"""Several machines: the work that they ask of each other, and the training that they hand over."""
