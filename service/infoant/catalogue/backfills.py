"""Backfills: long passes over a catalogue's rows, made a page at a time so that they can resume.

A migration only records that a pass is due. The pass's position is kept in the catalogue, and
advances in the same transaction as each page's changes.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.checks import may_write
from infoant.catalogue.tables import backfill, torrent


class Position(NamedTuple):
    """How far a pass has come, and the last torrent that it must reach."""

    after_id: int
    until_id: int


class PageDone(NamedTuple):
    """What one transaction of a pass did."""

    after_id: int
    counts: Counter[str]


@dataclass(frozen=True)
class Backfill:
    """A kind of pass. Its `name` is stored, so it never changes."""

    name: str
    # Treats the rows that follow the position. It returns None when none is left.
    do_page: Callable[[Connection, Position], PageDone | None]
    on_end: Callable[[Catalogue], None] = lambda _: None


def pending_backfills(connection: Connection) -> dict[str, Position]:
    """The passes that are due or under way, by name."""
    return {name: Position(*position) for name, *position in connection.execute(select(backfill))}


def run_backfills(
    catalogue: Catalogue, backfills: Iterable[Backfill], stopped: threading.Event | None = None
) -> Iterator[PageDone]:
    """Runs those that are pending, in order. It yields after each page, where it may be left."""
    pending = catalogue.read(pending_backfills, stopped)
    for each in backfills:
        if each.name in pending:
            while page := catalogue.write(partial(_advance, each), stopped):
                yield page
            each.on_end(catalogue)


def catch_up(
    catalogue: Catalogue, backfills: Sequence[Backfill], seconds: float = float("inf")
) -> None:
    """Spends up to `seconds` on those that are pending, if this login may write."""
    give_up_at = time.monotonic() + seconds
    pending = catalogue.read(pending_backfills)
    if any(each.name in pending for each in backfills) and may_write(catalogue):
        pages = run_backfills(catalogue, backfills)
        while time.monotonic() < give_up_at and next(pages, None):
            pass


def begin_backfill(connection: Connection, name: str, *, replacing: str) -> None:
    """Makes `name` due, unless it is. Drops other passes whose names start with `replacing`."""
    pending = pending_backfills(connection)
    stale = [each for each in pending if each.startswith(replacing) and each != name]
    if stale:
        connection.execute(delete(backfill).where(backfill.c.name.in_(stale)))
    if name not in pending:
        restart_backfill(connection, name)


def restart_backfill(connection: Connection, name: str) -> None:
    """Makes `name` due from the first row."""
    connection.execute(delete(backfill).where(backfill.c.name == name))
    last_id = connection.scalar(select(func.max(torrent.c.id))) or 0
    connection.execute(insert(backfill), {"name": name, "after_id": 0, "until_id": last_id})


def _advance(kind: Backfill, connection: Connection) -> PageDone | None:
    """Does the pass's next page and moves its position, or ends it."""
    ours = backfill.c.name == kind.name
    # This update changes nothing, but locks the row, so two processes never treat the same page.
    connection.execute(update(backfill).where(ours).values(after_id=backfill.c.after_id))
    position = pending_backfills(connection).get(kind.name)
    page = kind.do_page(connection, position) if position else None
    if page:
        connection.execute(update(backfill).where(ours).values(after_id=page.after_id))
    else:
        connection.execute(delete(backfill).where(ours))
    return page
