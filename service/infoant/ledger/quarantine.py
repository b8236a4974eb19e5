"""Finds the item that crashes its worker, without failing the items that ran beside it.

Once a chunk has lost its worker twice, the ledger marks each of its items (in `chunk.trial`) while
it is attempted. The items that are marked when the worker next dies get a strike. An item with a
strike runs isolated: nothing else runs in its lane, and no other such item runs anywhere. Only an
item whose worker then dies three more times ends as `crashed`.
"""

import time

from sqlalchemy import Connection, exists, select, update

from infoant.ledger.leases import HELD, NO_TRIAL, Lease
from infoant.ledger.tables import chunk
from infoant.sql.database import Database

MAX_STRIKES = 4

_TRIAL = select(chunk.c.trial).where(HELD).with_for_update()


class Quarantine:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, lease: Lease, position: int, *, isolated: bool) -> bool:
        """Marks the item. False if it must wait: its lease is lost, or another runs isolated."""
        another = exists().where(
            chunk.c.owner.is_not(None), chunk.c.on_trial_alone, chunk.c.free_at > time.time(), ~HELD
        )

        def step(connection: Connection) -> bool:
            trial = connection.scalar(_TRIAL, lease.key)
            if trial is None or (isolated and connection.scalar(select(another), lease.key)):
                return False
            marked = [position] if isolated else [*trial, position]
            changes = {"trial": marked, "on_trial_alone": isolated}
            connection.execute(update(chunk).where(HELD), changes | lease.key)
            return True

        return self._database.group_commit(step, exclusive=isolated)

    def end(self, lease: Lease, position: int) -> None:
        def step(connection: Connection) -> None:
            trial = connection.scalar(_TRIAL, lease.key) or []
            changes = NO_TRIAL | {"trial": [each for each in trial if each != position]}
            connection.execute(update(chunk).where(HELD), changes | lease.key)

        self._database.group_commit(step)
