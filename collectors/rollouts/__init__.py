"""Plays a game in lockstep, for bots, traces or people, and stores the episodes."""
