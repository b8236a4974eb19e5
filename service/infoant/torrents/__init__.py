"""Everything about torrents: their metadata, sources, rules, trackers and storage."""
