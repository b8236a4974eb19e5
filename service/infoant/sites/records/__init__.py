"""A site's records: how they are made from a page, merged, stored and read."""
