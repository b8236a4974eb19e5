"""Reads hash logs as they grow: each line once, from where the last reading stopped."""
