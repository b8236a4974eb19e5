"""The master's database: connections, where its tables lie, and its migrations."""
