"""Fills the rows of a table of videos from their pages."""
