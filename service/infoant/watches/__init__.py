"""Recurring work: watches of logs, sites and the DHT, later tries of misses, and scraping."""
