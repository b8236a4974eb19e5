"""Full-text search that gives the same results on every database.

The application spells each torrent as a string of plain words, and a match is a part of that
string. SQLite's FTS5 and PostgreSQL's GIN are quicker ways to the same rows.
"""
