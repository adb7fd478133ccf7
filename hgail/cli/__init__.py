"""The `hgail` command: argument parsing and printing, and no logic."""
