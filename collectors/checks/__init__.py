"""`verify`, and the experiment that it shares with `discover`: one state, different keys."""
