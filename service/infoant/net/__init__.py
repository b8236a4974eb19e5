"""Fetching over HTTP, within address guards and per-host limits."""
