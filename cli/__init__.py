"""The `wantofight` command: parse, call, print. Imports wait until a command runs, so that --help is quick."""
