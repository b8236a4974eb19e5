"""How each source has answered lately, and which databases jobs wait for, among all processes."""

import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, func, select, text, update

from infoant.core import events
from infoant.core.masking.addresses import masked
from infoant.core.sql.database import Database
from infoant.core.text import storable
from infoant.jobs.ledger.history import SOURCE, add_to_history
from infoant.jobs.ledger.tables import source
from infoant.net.stats import (
    RECENT,
    SILENCE_SECONDS,
    SILENT,
    RecentAnswers,
    SourceStats,
    is_failing,
)

_DATABASE = "database "  # starts the name of a row that is not a source's
_OUTAGE_NOTED_SECONDS = 6
_OF_NODES_SECONDS = 600
_MAKE_ROW = text(
    "INSERT INTO source (name, heard_at, fault, resting) VALUES (:name, 0, '', false) "
    "ON CONFLICT (name) DO NOTHING"
)


class SourceReport(NamedTuple):
    name: str
    heard_at: float = 0
    fault: str = ""  # the latest
    resting: bool = False
    recent: str = ""

    @property
    def is_failing(self) -> bool:
        return self.resting or is_failing(self.recent)

    def after(self, reading: RecentAnswers) -> "SourceReport":
        now = time.time()
        if not reading.answers and now < self.heard_at + SILENCE_SECONDS:
            return self  # it answers another process
        return SourceReport(
            self.name,
            now if reading.answers else self.heard_at,
            storable(masked(reading.fault)) or self.fault,
            reading.resting if reading.answers else self.resting,
            (self.recent.rstrip(SILENT) + reading.recent)[-RECENT:],
        )


class Sources:
    def __init__(self, database: Database, own: Collection[str], *, in_cluster: bool) -> None:
        """`own` are the names of those in this process's settings."""
        self._database, self._own, self._in_cluster = database, own, in_cluster

    def save(self, stats: SourceStats, outages: Mapping[str, str]) -> None:
        """`outages` has the cause for each database that does not answer."""
        if not ((readings := stats.take()) or outages):
            return
        changes = []
        with self._database.write() as connection:
            for name, reading in sorted(readings.items()):
                before = _lock(connection, name)
                _write(connection, after := before.after(reading))
                add_to_history(connection, SOURCE, name, reading.answers)
                changes += [after] if after.is_failing != before.is_failing else []
            for name, cause in sorted(outages.items()):
                row = _lock(connection, _DATABASE + name)
                _write(connection, row._replace(heard_at=time.time(), fault=storable(cause)))
        for each in changes:
            if each.is_failing:
                events.source_failing(source=each.name, cause=each.fault)
            else:
                events.source_recovered(source=each.name)

    def reports(self) -> list[SourceReport]:
        """In a cluster, also those that only nodes have in their settings."""
        with self._database.read() as connection:
            heard = {row.name: SourceReport(*row) for row in connection.execute(select(source))}
        lately = time.time() - _OF_NODES_SECONDS
        of_nodes = [
            name for name, each in heard.items() if self._in_cluster and each.heard_at > lately
        ]
        names = dict.fromkeys([*self._own, *(n for n in of_nodes if not n.startswith(_DATABASE))])
        return [heard.get(name) or SourceReport(name) for name in names]

    def outage_of(self, database: str) -> str | None:
        fresh = func.abs(source.c.heard_at - time.time()) < _OUTAGE_NOTED_SECONDS
        query = select(source.c.fault).where(source.c.name == _DATABASE + database, fresh)
        with self._database.read() as connection:
            return connection.execute(query).scalar_one_or_none()


def _lock(connection: Connection, name: str) -> SourceReport:
    connection.execute(_MAKE_ROW, {"name": name})
    query = select(source).where(source.c.name == name).with_for_update()
    return SourceReport(*connection.execute(query).one())


def _write(connection: Connection, report: SourceReport) -> None:
    connection.execute(update(source).where(source.c.name == report.name).values(report._asdict()))
