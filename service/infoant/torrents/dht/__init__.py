"""BitTorrent's DHT: a node, metadata from peers, and harvesting hashes."""
