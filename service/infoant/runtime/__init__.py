"""Starts a process: the server, the wiring, and the table of the kinds of work."""
