"""The plain HTTP door: routing, health, metrics and the console."""
