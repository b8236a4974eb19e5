"""Reads fields and values from a page, for both site crawls and videos."""
