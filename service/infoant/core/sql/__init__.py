"""What the ledger and the catalogues share: transactions, SQLite files and migrations."""
