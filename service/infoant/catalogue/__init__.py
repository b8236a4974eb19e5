"""The master's database: where it is, its schema, and what is written to and read from it."""
