"""The page work: a video's details from its page, and torrents from a site."""
