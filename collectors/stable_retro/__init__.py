"""Takes in what stable-retro users have: its integrations and its movies. The package itself is not needed."""
