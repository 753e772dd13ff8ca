"""Scripted players: their moves, how they find each other, and how they spar."""
