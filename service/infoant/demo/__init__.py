"""The other parties of the demo: made-up torrents, a cache that serves them, and a receiver."""
