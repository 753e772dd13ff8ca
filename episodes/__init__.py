"""What every other folder shares: keys, the Game interface, the episode format and its catalog."""
