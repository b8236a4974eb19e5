"""The table of videos, which the master fills with addresses, and infoant with details."""
