"""Long passes over all torrents, made a page at a time so that they can be resumed.

A migration only records that a pass is due. The pass's position is kept in the catalogue, and
advances in the same transaction as each page's changes.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from sqlalchemy import Connection, delete, insert, select, update

from infoant.catalogue.stored import StoredTorrent, last_id, page_after
from infoant.catalogue.tables import backfill

T = TypeVar("T")

CLASSIFY = "classify"
SEARCH = "search"
RELEASES = "releases"  # and the words' other forms; until then, searches find what they did before


class Position(NamedTuple):
    after_id: int
    until_id: int


def pending_backfills(connection: Connection) -> dict[str, Position]:
    return {name: Position(*position) for name, *position in connection.execute(select(backfill))}


def begin_backfill(connection: Connection, name: str, *, replacing: str) -> None:
    """Resumes `name` if it has begun. Drops other passes whose names start with `replacing`."""
    pending = pending_backfills(connection)
    if stale := [each for each in pending if each.startswith(replacing) and each != name]:
        connection.execute(delete(backfill).where(backfill.c.name.in_(stale)))
    if name not in pending:
        row = {"name": name, "after_id": 0, "until_id": last_id(connection)}
        connection.execute(insert(backfill), row)


def restart_backfill(connection: Connection, name: str) -> None:
    connection.execute(delete(backfill).where(backfill.c.name == name))
    connection.execute(
        insert(backfill), {"name": name, "after_id": 0, "until_id": last_id(connection)}
    )


def lock_backfill(connection: Connection, name: str) -> Position | None:
    """This takes the row's lock, on every database, so two processes never treat the same page."""
    ours = backfill.c.name == name
    connection.execute(update(backfill).where(ours).values(after_id=backfill.c.after_id))
    return pending_backfills(connection).get(name)


def advance_backfill(
    connection: Connection, name: str, treat: Callable[[Connection, list[StoredTorrent]], T]
) -> tuple[Position, T] | None:
    """Processes the next page of torrents. Returns None when the pass is over."""
    ours = backfill.c.name == name
    if not (position := lock_backfill(connection, name)):
        return None
    page = [
        each for each in page_after(connection, position.after_id) if each.id <= position.until_id
    ]
    if not page:
        connection.execute(delete(backfill).where(ours))
        return None
    connection.execute(update(backfill).where(ours).values(after_id=page[-1].id))
    return position._replace(after_id=page[-1].id), treat(connection, page)
