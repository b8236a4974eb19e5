"""Finds the item that crashes its worker, without failing the items that ran beside it.

Once a chunk has lost its worker twice, the ledger marks each of its items while it is attempted.
When the worker next dies, a crash is counted for the items that are marked. Such an item then runs
isolated: nothing else runs in its lane, and no other such item runs anywhere. Only an item whose
worker dies three more times ends as `crashed`.
"""

import time

from sqlalchemy import Connection, exists, select, update

from infoant.core.sql.database import Database
from infoant.jobs.ledger.leases import HELD, NOTHING_MARKED, Lease
from infoant.jobs.ledger.tables import chunk

MAX_CRASHES = 4

_MARKED = select(chunk.c.marked_items).where(HELD).with_for_update()


class Quarantine:
    """Marks the items of a suspect chunk while they run."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, lease: Lease, position: int, *, isolated: bool) -> bool:
        """Marks the item. False if it must wait: its lease is lost, or another runs isolated."""
        another = exists().where(
            chunk.c.owner.is_not(None), chunk.c.is_isolated, chunk.c.free_at > time.time(), ~HELD
        )

        def step(connection: Connection) -> bool:
            marked_items = connection.scalar(_MARKED, lease.key)
            if marked_items is None or (isolated and connection.scalar(select(another), lease.key)):
                return False
            marked = [position] if isolated else [*marked_items, position]
            changes = {"marked_items": marked, "is_isolated": isolated}
            connection.execute(update(chunk).where(HELD), changes | lease.key)
            return True

        return self._database.group_commit(step, exclusive=isolated)

    def end(self, lease: Lease, position: int) -> None:
        def step(connection: Connection) -> None:
            marked_items = connection.scalar(_MARKED, lease.key) or []
            changes = NOTHING_MARKED | {
                "marked_items": [each for each in marked_items if each != position]
            }
            connection.execute(update(chunk).where(HELD), changes | lease.key)

        self._database.group_commit(step)
