"""The plain HTTP interface: routing, health, metrics and the console."""
