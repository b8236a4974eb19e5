"""A SOAP crawl-job service that catalogues torrent metadata."""

__version__ = "1.0.0"
