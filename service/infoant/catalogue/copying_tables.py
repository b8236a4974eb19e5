"""Copies a table whose key means the same in every catalogue, as a page record's does."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Column, Connection, Row, Select, Table, insert, select, update

from infoant.catalogue.catalogue import Catalogue


def copy_table(
    source: Catalogue, target: Catalogue, table: Table, greater_wins: Column[Any] | None, page: int
) -> int:
    """A page has that many values of the key's first column. Returns the rows written.

    A row that is there already is replaced only by one with more in `greater_wins`.
    """
    first, written = next(iter(table.primary_key)), 0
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
    key = list(table.primary_key)
    found = connection.execute(select(table).where(key[0].in_({row[0] for row in rows})))
    present = {row[: len(key)]: row._mapping for row in found}
    new, changed = [], 0
    for row in rows:
        if not (old := present.get(row[: len(key)])):
            new.append(row._asdict())
        elif greater_wins is not None and row._mapping[greater_wins] > old[greater_wins]:
            same = (column == old[column] for column in key)
            changed += connection.execute(update(table).where(*same), row._asdict()).rowcount
    if new:
        connection.execute(insert(table), new)
    return len(new) + changed
