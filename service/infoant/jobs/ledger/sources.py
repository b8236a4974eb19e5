"""Shares the health of sources, and the outages of databases, among all processes."""

import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, func, select, text, update

from infoant.core import events
from infoant.core.masking.addresses import masked
from infoant.core.sql.database import Database
from infoant.core.text import storable
from infoant.core.timers import timers
from infoant.jobs.ledger.history import SOURCE, add_to_history
from infoant.jobs.ledger.tables import source
from infoant.net.stats import (
    RECENT,
    SILENT,
    RecentAnswers,
    SourceStats,
    has_given,
    has_just_failed,
    is_failing,
)

_DATABASE = "database "  # A row whose name starts so is about a database, not a source.
_OUTAGE_NOTED_SECONDS = 6
_OF_NODES_SECONDS = 600
_MAKE_ROW = text(
    "INSERT INTO source (name, heard_at, fault, resting) VALUES (:name, 0, '', false) "
    "ON CONFLICT (name) DO NOTHING"
)


class SourceReport(NamedTuple):
    """A source's row in the ledger: its health as all processes have seen it."""

    name: str
    heard_at: float = 0
    fault: str = ""  # The cause of the latest fault.
    resting: bool = False
    recent: str = ""

    @property
    def is_failing(self) -> bool:
        return self.resting or is_failing(self.recent)

    @property
    def has_given(self) -> bool:
        return has_given(self.recent)

    @property
    def has_just_failed(self) -> bool:
        return has_just_failed(self.recent)

    def after(self, noted: RecentAnswers) -> "SourceReport":
        """Returns this report with one process's latest answers added."""
        now = time.time()
        if not noted.answers and now < self.heard_at + timers.source_silence:
            return self  # It is silent to that process, but has just answered another.
        return SourceReport(
            self.name,
            now if noted.answers else self.heard_at,
            storable(masked(noted.fault)) or self.fault,
            noted.resting if noted.answers else self.resting,
            (self.recent.rstrip(SILENT) + noted.recent)[-RECENT:],
        )


class Sources:
    """Reads and writes the ledger's table of sources."""

    def __init__(self, database: Database, own: Collection[str], *, in_cluster: bool) -> None:
        """`own` are the names of the sources in this process's settings."""
        self._database = database
        self._own = own
        self._in_cluster = in_cluster

    def save(self, stats: SourceStats, outages: Mapping[str, str]) -> None:
        """Adds this process's latest answers, and logs each source that fails or recovers.

        `outages` has the cause for each database that does not answer.
        """
        unsaved = stats.take()
        if not (unsaved or outages):
            return
        changes = []
        with self._database.write() as connection:
            for name, noted in sorted(unsaved.items()):
                before = _lock(connection, name)
                after = before.after(noted)
                _write(connection, after)
                add_to_history(connection, SOURCE, name, noted.answers)
                if after.is_failing != before.is_failing:
                    changes.append(after)
            for name, cause in sorted(outages.items()):
                row = _lock(connection, _DATABASE + name)
                _write(connection, row._replace(heard_at=time.time(), fault=storable(cause)))
        for each in changes:
            if each.is_failing:
                events.source_failing(source=each.name, cause=each.fault)
            else:
                events.source_recovered(source=each.name)

    def reports(self) -> list[SourceReport]:
        """Returns a report for each of our sources, and in a cluster for those that nodes use."""
        with self._database.read() as connection:
            heard = {row.name: SourceReport(*row) for row in connection.execute(select(source))}
        lately = time.time() - _OF_NODES_SECONDS
        of_nodes = [
            name for name, each in heard.items() if self._in_cluster and each.heard_at > lately
        ]
        names = dict.fromkeys([*self._own, *(n for n in of_nodes if not n.startswith(_DATABASE))])
        return [heard.get(name) or SourceReport(name) for name in names]

    def outage_of(self, database: str) -> str | None:
        """Returns why a database does not answer, if some process has just noted that."""
        fresh = func.abs(source.c.heard_at - time.time()) < _OUTAGE_NOTED_SECONDS
        query = select(source.c.fault).where(source.c.name == _DATABASE + database, fresh)
        with self._database.read() as connection:
            return connection.execute(query).scalar_one_or_none()


def _lock(connection: Connection, name: str) -> SourceReport:
    """Locks and returns a source's row, which it makes if there is none."""
    connection.execute(_MAKE_ROW, {"name": name})
    query = select(source).where(source.c.name == name).with_for_update()
    return SourceReport(*connection.execute(query).one())


def _write(connection: Connection, report: SourceReport) -> None:
    connection.execute(update(source).where(source.c.name == report.name).values(report._asdict()))
