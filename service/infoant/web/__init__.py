"""The plain HTTP door: routing, health and metrics."""
