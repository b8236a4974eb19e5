"""The operator's console: pages rendered on the server, a module for each group of them."""
