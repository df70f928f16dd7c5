"""Where the command that rebuilds the demos was first documented."""
