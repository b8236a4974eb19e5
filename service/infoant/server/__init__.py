"""Starts a process of the service, and wires its parts together."""
