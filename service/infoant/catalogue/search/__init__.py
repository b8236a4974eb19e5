"""Full-text search that gives the same results on every database.

The application spells each torrent as a string of plain words, and a match is a `LIKE` on that
string. SQLite's FTS5 and PostgreSQL's GIN only narrow down the rows to look at.
"""
