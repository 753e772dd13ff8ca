"""The checks of `verify` that judge a game by where its pads act and by its telemetry."""
