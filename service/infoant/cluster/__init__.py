"""What a cluster adds: Redis hands out chunks and keeps the per-host limits.

The ledger stays the record, so all that Redis holds can be lost. This package needs the `cluster`
extra, and is imported only when INFOANT_BROKER is set.
"""
