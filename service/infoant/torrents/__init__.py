"""The torrent work: from a hash to a verified, parsed and stored torrent."""
