"""Copies a table whose key means the same in every catalogue, as a page record's does."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Column, Connection, Row, Select, Table, delete, insert, select

from infoant.catalogue.catalogue import Catalogue


def copy_table(
    source: Catalogue, target: Catalogue, table: Table, greater_wins: Column[Any] | None, page: int
) -> int:
    """Copies a table a page at a time, and returns the number of rows written.

    A page has `page` values of the key's first column. A row that is there already is replaced only
    by one with more in `greater_wins`.
    """
    first = next(iter(table.primary_key))
    written = 0
    keys = select(first).distinct().order_by(first).limit(page)

    def read(query: Select[Any], connection: Connection) -> Sequence[Row[Any]]:
        values = connection.scalars(query).all()
        return connection.execute(select(table).where(first.in_(values)).order_by(first)).all()

    rows = source.read(partial(read, keys))
    while rows:
        written += target.write(partial(_merge, table, greater_wins, rows))
        rows = source.read(partial(read, keys.where(first > rows[-1][0])))
    return written


def _merge(
    table: Table, greater_wins: Column[Any] | None, rows: Sequence[Row[Any]], connection: Connection
) -> int:
    """Writes one page's rows that are new or newer, and returns how many."""
    key = list(table.primary_key)
    found = connection.execute(select(table).where(key[0].in_({row[0] for row in rows})))
    present = {row[: len(key)]: row._mapping for row in found}
    new = []
    for row in rows:
        old = present.get(row[: len(key)])
        if old:
            if greater_wins is None or row._mapping[greater_wins] <= old[greater_wins]:
                continue
            # Not an update, so that what depends on the old row goes with it.
            connection.execute(delete(table).where(*(column == old[column] for column in key)))
        new.append(row._asdict())
    if new:
        connection.execute(insert(table), new)
    return len(new)
