"""The last day's outcomes and sources' answers, kept in the ledger for the console."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection, delete, func, select, text

from infoant.core.sql.database import Database
from infoant.jobs.ledger.tables import history, source

STEP_SECONDS = 10
KEEP_SECONDS = 25 * 3600
NODE, SOURCE = "node", "source"

_ADD = text(
    "INSERT INTO history (kind, moment, name, label, value) "
    "VALUES (:kind, :moment, :name, :label, :value) ON CONFLICT (kind, moment, name, label) "
    "DO UPDATE SET value = history.value + excluded.value"
)


def add_to_history(connection: Connection, kind: str, name: str, counts: Mapping[str, int]) -> None:
    step = {"kind": kind, "name": name, "moment": int(time.time()) // STEP_SECONDS * STEP_SECONDS}
    rows = [step | {"label": str(label), "value": counts[label]} for label in sorted(counts)]
    if rows:
        connection.execute(_ADD, rows)


class History:
    """Reads and prunes the counts that the console plots."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def prune(self) -> None:
        old = history.c.kind.in_([NODE, SOURCE]) & (history.c.moment < time.time() - KEEP_SECONDS)
        with self._database.write() as connection:
            connection.execute(delete(history).where(old))
            connection.execute(delete(source).where(source.c.heard_at < time.time() - KEEP_SECONDS))

    def outcomes(self, start: int, step: int) -> dict[int, Counter[str]]:
        """Returns how many items ended with each outcome, in each period of `step` seconds.

        The periods are numbered from 0, which begins at the Unix time `start`.
        """
        steps = select(
            ((history.c.moment - start) // step).label("number"), *history.c["label", "value"]
        ).where(history.c.kind == NODE, history.c.moment >= start)
        number, label, value = steps.subquery().c
        query = select(number, label, func.sum(value)).group_by(number, label)
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        with self._database.read() as connection:
            for row in connection.execute(query):
                counts[row[0]][row[1]] = int(row[2])
        return counts

    def totals(self, kind: str, start: int) -> dict[str, Counter[str]]:
        """The counts since `start`, for each node or each source."""
        keys = history.c["name", "label"]
        query = select(*keys, func.sum(history.c.value)).group_by(*keys)
        query = query.where(history.c.kind == kind, history.c.moment >= start)
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        with self._database.read() as connection:
            for row in connection.execute(query):
                counts[row.name][row.label] = int(row[2])
        return counts
