"""The server process: its HTTP routes, and its start and end."""
