"""Catalogues torrents without fetching: from .torrent files, tables and others' databases."""
