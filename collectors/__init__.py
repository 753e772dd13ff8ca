"""Games, and the bots and playback that turn them into episodes."""
