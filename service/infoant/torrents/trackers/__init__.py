"""Asks the operator's trackers how many peers each torrent has."""
