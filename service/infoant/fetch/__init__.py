"""HTTP: fetching on libcurl and posting with requests, within address guards and host limits."""
