"""The outside world over HTTP: connections, deadlines, address guards and per-host limits."""
