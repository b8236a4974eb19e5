"""Receipts make it harmless to store a chunk twice.

The catalogue and the ledger cannot commit together. So each catalogue transaction also writes a
receipt with its items' outcomes, and a replay after a crash reads them from there. Receipts are
only inserted, and are numbered in series: if two workers hold one chunk, the second to commit fails
on the key, and reads the first one's receipt.
"""

from collections import Counter, defaultdict
from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Connection, bindparam, delete, insert, select

from infoant.catalogue.tables import receipt, utc_now
from infoant.sql.bulk import execute_among

KEEP_FOR = timedelta(days=30)

_BLANK = "."
_OF_JOB = select(receipt.c.subject, receipt.c.outcomes).where(receipt.c.job == bindparam("job"))
_INSERT = insert(receipt)


class Receipts:
    """One job's receipts within one transaction. A subject is a chunk's number, or an infohash."""

    def __init__(self, connection: Connection, job: str) -> None:
        self._connection = connection
        self._job = job
        self._serials: Counter[str] = Counter()
        self._marks: dict[tuple[str, int], str] = {}
        self._new: defaultdict[str, dict[int, str]] = defaultdict(dict)

    def load(self, subjects: Collection[str]) -> None:
        if not subjects:
            return
        found = execute_among(self._connection, _OF_JOB, receipt.c.subject, subjects, job=self._job)
        for subject, marks in found:
            self._serials[subject] += 1
            self._marks |= {(subject, at): mark for at, mark in enumerate(marks) if mark != _BLANK}

    def get(self, subject: str, position: int = 0) -> str | None:
        return self._marks.get((subject, position))

    def put(self, subject: str, position: int, mark: str) -> None:
        self._marks[subject, position] = self._new[subject][position] = mark

    def save(self) -> None:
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
