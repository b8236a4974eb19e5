"""What a cluster adds: Dramatiq hands out chunks, and Redis keeps the per-host limits.

The ledger stays the record, so all that Redis holds can be lost. This package needs the `cluster`
extra, and is imported only when INFOANT_BROKER is set.
"""
