"""The keyboard policy: a model of how one player presses keys (paper, 3.1)."""
