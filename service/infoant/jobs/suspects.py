"""Singles out an item that kills its worker, without blaming those that were merely there.

Once a chunk has lost its worker twice, each of its items is put on trial, in the ledger, before it
is attempted. Those on trial when the worker next dies get a strike. An item with a strike is tried
alone: nothing else runs in its process, and no other suspect anywhere. Only an item whose worker
then dies three more times ends as `crashed`.
"""

import time
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, select, update

from infoant.jobs.outcomes import OPEN
from infoant.jobs.tables import chunk
from infoant.sql.database import Database

LOSSES_TO_WATCH = 2
STRIKES_TO_CONVICT = 4


def strikes_after_loss(row: Row[Any]) -> dict[str, int]:
    strikes: dict[str, int] = dict(row.strikes)
    for position in row.trial:
        if row.outcomes[position] == OPEN:
            strikes[str(position)] = strikes.get(str(position), 0) + 1
    return strikes


class Trials:
    """`held` picks the chunk, and picks nothing once its lease is lost."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, held: ColumnElement[bool], position: int, *, alone: bool) -> bool:
        """False when the item must wait: its lease is lost, or another suspect is on trial."""
        another = exists().where(
            chunk.c.owner.is_not(None), chunk.c.on_trial_alone, chunk.c.free_at > time.time(), ~held
        )

        def step(connection: Connection) -> bool:
            trial = connection.scalar(select(chunk.c.trial).where(held).with_for_update())
            if trial is None or (alone and connection.scalar(select(another))):
                return False
            changes = {
                "trial": [position] if alone else [*trial, position],
                "on_trial_alone": alone,
            }
            connection.execute(update(chunk).where(held), changes)
            return True

        return self._database.write_together(step, alone=alone)

    def end(self, held: ColumnElement[bool], position: int) -> None:
        def step(connection: Connection) -> None:
            trial = connection.scalar(select(chunk.c.trial).where(held).with_for_update()) or []
            others = [each for each in trial if each != position]
            connection.execute(
                update(chunk).where(held), {"trial": others, "on_trial_alone": False}
            )

        self._database.write_together(step)
