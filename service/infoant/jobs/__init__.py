"""The job machinery: the ledger, the runner and the callback outbox."""
