"""Scores against re-rendered ground truth, and the speed benchmark."""
