"""Receipts make it harmless to store a chunk twice.

The catalogue and the ledger cannot commit together. So each catalogue transaction also writes a
receipt with its items' outcomes, and a replay after a crash reads them from there. Receipts are
only inserted, and are numbered in series: if two workers hold one chunk, the second to commit fails
on the key, and reads the first one's receipt.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, select

from infoant.catalogue.tables import receipt, utc_now
from infoant.core.sql.bulk import execute_among

KEEP_FOR = timedelta(days=30)

_BLANK = "."
_CLOSED = "!"  # as a whole receipt, it says that nothing more may be written for its subject
_OF_JOB = (
    select(*receipt.c["subject", "outcomes", "written_at"])
    .where(receipt.c.job == bindparam("job"))
    .order_by(receipt.c.subject, receipt.c.serial)
)
_INSERT = insert(receipt)


class WriteResult(StrEnum):
    """What happened to an item. Receipts store these values."""

    STORED = "s"
    KNOWN = "k"
    REPEATED = "r"  # known, and an earlier job has added its hit
    BLOCKED = "b"
    TAKEN_OVER = "t"  # the job has ended, and a retry has this item now
    UNVERIFIED = "u"  # nothing is written, since its row was imported and it must be fetched


class Receipts:
    """One job's receipts within one transaction. A subject is a chunk's number, or an infohash."""

    def __init__(self, connection: Connection, job: str) -> None:
        self.marks: dict[tuple[str, int], str] = {}  # by subject and position
        self.closed: set[str] = set()
        self.written_at: dict[str, datetime] = {}  # each subject's latest
        self._connection = connection
        self._job = job
        self._serials: Counter[str] = Counter()
        self._new: defaultdict[str, dict[int, str]] = defaultdict(dict)

    def load(self, subjects: Collection[str]) -> None:
        if subjects:
            key = receipt.c.subject
            self._take(execute_among(self._connection, _OF_JOB, key, subjects, job=self._job))

    def load_all(self) -> None:
        self._take(self._connection.execute(_OF_JOB, {"job": self._job}))

    def get(self, subject: str, position: int = 0) -> str | None:
        return self.marks.get((subject, position))

    def put(self, subject: str, position: int, mark: str) -> None:
        self.marks[subject, position] = self._new[subject][position] = mark

    def close(self, subject: str) -> None:
        """Shuts out a write for this chunk that is still under way, by taking its next number."""
        if subject not in self.closed:
            self._new[subject] = {0: _CLOSED}

    def _take(self, rows: Iterable[Sequence[Any]]) -> None:
        for subject, marks, written_at in rows:
            self._serials[subject] += 1
            self.written_at[subject] = written_at
            if marks == _CLOSED:
                self.closed.add(subject)
            else:
                positions = (at for at, mark in enumerate(marks) if mark != _BLANK)
                self.marks |= {(subject, at): marks[at] for at in positions}

    def save(self) -> None:
        """Inserts a receipt for each subject that has new marks."""
        now = utc_now()
        rows = [
            {
                "job": self._job,
                "subject": subject,
                "serial": self._serials[subject],
                "outcomes": "".join(marks.get(at, _BLANK) for at in range(max(marks) + 1)),
                "written_at": now,
            }
            for subject, marks in sorted(self._new.items())
        ]
        if rows:
            self._connection.execute(_INSERT, rows)


def prune_receipts(connection: Connection) -> None:
    connection.execute(delete(receipt).where(receipt.c.written_at < utc_now() - KEEP_FOR))
