"""Runs jobs of any kind: the ledger that stores them, the worker, callbacks and the cluster."""
