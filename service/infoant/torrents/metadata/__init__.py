"""Reads a .torrent file: its hashes, names and files."""
