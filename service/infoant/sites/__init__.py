"""Crawls sites, feeds and sitemaps, for their torrents and their records."""
