"""The routes by which other programs read the catalogue: Torznab, and JSON."""
