"""The ground truth: seeded sequences that are staged in the real game, and their one format on disk."""
