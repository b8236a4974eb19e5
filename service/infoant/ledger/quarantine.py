"""Singles out an item that kills its worker, without blaming those that were merely there.

Once a chunk has lost its worker twice, each of its items is put on trial, in the ledger, before it
is attempted. Those on trial when the worker next dies get a strike. An item with a strike is tried
alone: nothing else runs in its process, and no other suspect anywhere. Only an item whose worker
then dies three more times ends as `crashed`.
"""

import time

from sqlalchemy import Connection, exists, select, update

from infoant.ledger.leases import HELD, Lease
from infoant.ledger.tables import chunk
from infoant.sql.database import Database

MAX_STRIKES = 4

_TRIAL = select(chunk.c.trial).where(HELD).with_for_update()


class Quarantine:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, lease: Lease, position: int, *, alone: bool) -> bool:
        """False when the item must wait: its lease is lost, or another suspect is on trial."""
        another = exists().where(
            chunk.c.owner.is_not(None), chunk.c.on_trial_alone, chunk.c.free_at > time.time(), ~HELD
        )

        def step(connection: Connection) -> bool:
            trial = connection.scalar(_TRIAL, lease.key)
            if trial is None or (alone and connection.scalar(select(another), lease.key)):
                return False
            changes = {
                "trial": [position] if alone else [*trial, position],
                "on_trial_alone": alone,
            }
            connection.execute(update(chunk).where(HELD), changes | lease.key)
            return True

        return self._database.group_commit(step, exclusive=alone)

    def end(self, lease: Lease, position: int) -> None:
        def step(connection: Connection) -> None:
            trial = connection.scalar(_TRIAL, lease.key) or []
            others = [each for each in trial if each != position]
            connection.execute(
                update(chunk).where(HELD), {"trial": others, "on_trial_alone": False} | lease.key
            )

        self._database.group_commit(step)
