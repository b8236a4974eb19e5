"""What the service does of its own accord: watches, later tries of misses, and scraping."""
