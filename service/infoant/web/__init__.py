"""The HTTP interface: the Flask application, with the console, the feeds and monitoring."""
