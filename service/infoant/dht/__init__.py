"""The outside world over BitTorrent: a DHT node, metadata from peers, and hashes from the DHT."""
