"""Full-text search that gives the same results on every database.

Each torrent's names are stored as one string of normalised words, and a match is a substring of it.
Each database's index only finds the same rows faster.
"""
