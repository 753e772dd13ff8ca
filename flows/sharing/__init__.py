"""How data and training move between machines that share no disk: all of it through the DVC remote."""
