"""Totals that only go up. They are kept in the ledger, so every worker reports the same."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection, func, select, text

from infoant.jobs.ledger.tables import counter, job, miss_database, outbox

_ADD = text(
    "INSERT INTO counter (name, label, value) VALUES (:name, :label, :value) "
    "ON CONFLICT (name, label) DO UPDATE SET value = counter.value + excluded.value"
)


def add_to_counters(connection: Connection, name: str, amounts: Mapping[str, int]) -> None:
    rows = [{"name": name, "label": label, "value": amounts[label]} for label in sorted(amounts)]
    if rows:
        connection.execute(_ADD, rows)


def read_figures(connection: Connection) -> dict[str, Counter[str]]:
    """The totals, unfinished jobs included, and under "now" what is waiting."""
    figures: dict[str, Counter[str]] = defaultdict(Counter)
    for name, label, value in connection.execute(select(counter)):
        figures[name][label] = value
    unfinished = select(*job.c["progress", "open", "started_at"]).where(job.c.finished_at.is_(None))
    for progress, still_open, started_at in connection.execute(unfinished):
        figures["items"].update(progress["counts"])
        figures["now"].update({"items": still_open, "running" if started_at else "queued": 1})
    pending = select(func.count()).where(outbox.c.due_at.is_not(None))
    figures["now"]["callbacks"] = connection.scalar(pending) or 0
    figures["now"]["misses"] = connection.scalar(select(func.sum(miss_database.c.waiting))) or 0
    return figures
