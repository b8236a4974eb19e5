"""Reads lists and logs of infohashes, as people and programs write them."""
