"""The places that a torrent's metadata comes from: the archive, caches and peers."""
