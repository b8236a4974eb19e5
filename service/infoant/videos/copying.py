"""Copies infoant's own table of videos from one catalogue to another."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any

from sqlalchemy import Connection, Row, TableClause, column, insert, select, table, update

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.errors import WriteRefused
from infoant.core.text import counted
from infoant.videos.column_types import columns_of
from infoant.videos.finder import Videos
from infoant.videos.table import OPTIONAL_FIELDS, video

_PAGE = 100  # Rows in a batch. Each may take 15 of SQL Server's 2,100 parameters.


def copy_videos(source: Catalogue, target: Catalogue) -> tuple[int, str]:
    """Copies the rows, and returns how many were written and, in words, what was left out.

    A row that is there already is replaced if it has the same address, and was crawled earlier.
    """
    try:
        origin = source.read(partial(_own_table, source))
        if origin is None:
            return 0, ""
        if isinstance(origin, str):
            return 0, f"the table {origin} was not copied, since it is the master's own"
        destination = target.read(partial(_own_table, target))
        if destination is None:
            target.write(Videos(target.layout, None).extend)
            destination = target.read(partial(_own_table, target))
    except WriteRefused as refusal:
        return 0, f"the videos were not copied: {refusal}"
    if not isinstance(destination, TableClause):
        return 0, f"the videos were not copied: the table {destination} there is the master's own"

    counts: Counter[str] = Counter()
    rows = source.read(partial(_rows_after, origin, None))
    while rows:
        counts += target.write(partial(_merge, destination, rows))
        rows = source.read(partial(_rows_after, origin, rows[-1].id))
    others = counted(counts["other"], "video")
    left_out = f"{others} left out: the same id has another url there" if counts["other"] else ""
    return counts["written"], left_out


def _own_table(catalogue: Catalogue, connection: Connection) -> TableClause | str | None:
    """Returns the table of videos if it has exactly our columns, else its name, or None."""
    found = Videos(catalogue.layout, None).find(connection)
    if not found:
        return None
    names = {each.name for each in columns_of(connection, found)}
    if names | OPTIONAL_FIELDS != set(video.c.keys()):
        return found.name
    columns = [column(each.name, each.type) for each in video.c if each.name in names]
    return table(found.name, *columns, schema=found.schema)


def _rows_after(
    videos: TableClause, last: int | None, connection: Connection
) -> Sequence[Row[Any]]:
    query = select(videos).order_by(videos.c.id).limit(_PAGE)
    return connection.execute(query if last is None else query.where(videos.c.id > last)).all()


def _merge(videos: TableClause, rows: Sequence[Row[Any]], connection: Connection) -> Counter[str]:
    """Writes the new and newer rows. Counts them as "written", and clashing ids as "other"."""
    query = select(videos.c.id, videos.c.url, videos.c.crawled_at)
    found = connection.execute(query.where(videos.c.id.in_([row.id for row in rows])))
    present = {row.id: row for row in found}
    values = {
        row.id: {name: value for name, value in row._asdict().items() if name in videos.c}
        for row in rows
    }
    new = [values[row.id] for row in rows if row.id not in present]
    counts = Counter(written=len(new))
    if new:
        connection.execute(insert(videos), new)
    for row in rows:
        old = present.get(row.id)
        if not old:
            continue
        if old.url != row.url:
            counts["other"] += 1
        elif (row.crawled_at or datetime.min) > (old.crawled_at or datetime.min):
            connection.execute(update(videos).where(videos.c.id == row.id), values[row.id])
            counts["written"] += 1
    return counts
