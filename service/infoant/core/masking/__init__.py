"""Keeps passwords and keys out of what is logged, shown or stored."""
