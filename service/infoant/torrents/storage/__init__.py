"""Writes torrents to a catalogue, and reads them back."""
