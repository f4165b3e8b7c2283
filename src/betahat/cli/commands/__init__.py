"""One module for each command; its `run` holds the options and the help."""
