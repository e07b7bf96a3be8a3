"""The HTTP app, dispatch and the command line."""
