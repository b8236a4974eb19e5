"""The threads that run jobs and deliver callbacks. They know items and outcomes, not torrents."""
