"""Reinforcement learning in an engine: rewards, environments, and an opponent that sees."""
