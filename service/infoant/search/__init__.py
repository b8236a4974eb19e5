"""Full-text search that gives the same results on every database.

Each torrent's names are stored as one string of normalised words, and a match is a substring of it.
SQLite's FTS5 and PostgreSQL's GIN only find the same rows faster.
"""
