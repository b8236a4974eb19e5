"""A SOAP crawl-job service that catalogues torrent metadata."""

__version__ = "2.0.0"
