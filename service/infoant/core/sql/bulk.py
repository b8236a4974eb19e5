"""Passes many rows or values to one statement.

SQLite and PostgreSQL get statements that seldom or never change, mostly with the values as one JSON
text. A new VALUES or IN list for each batch would be built, parsed and planned anew, at several
times the cost.
"""

import math
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from functools import lru_cache
from itertools import chain
from typing import Any, TypeAlias

import orjson
from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Connection,
    CursorResult,
    Delete,
    Dialect,
    Executable,
    Row,
    Select,
    Table,
    Text,
    TextClause,
    Update,
    any_,
    bindparam,
    cast,
    func,
    insert,
    select,
    text,
)

_Statement: TypeAlias = "Select[*tuple[Any, ...]] | Update | Delete"

_MOST_PARAMETERS = 2000  # SQL Server takes 2,100
_STATEMENT_LENGTH = 30_000  # characters

# SQLite keeps each statement that it has prepared, at about 100 bytes for each parameter.
_SQLITE_PARAMETERS = 4096

DIALECTS_WITH_JSON = {"sqlite", "postgresql"}


def insert_rows(
    connection: Connection, table: Table, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]
) -> None:
    """Inserts many rows in order, in as few statements as suit the database."""
    if not rows:
        return
    if connection.dialect.name not in DIALECTS_WITH_JSON:
        named = [dict(zip(columns, row, strict=True)) for row in rows]
        options = {"insertmanyvalues_page_size": _rows_per_statement(rows)}
        connection.execute(insert(table).inline(), named, execution_options=options)
    elif connection.dialect.name == "sqlite":  # It reads bound values faster than JSON.
        page_size = _SQLITE_PARAMETERS // len(columns)
        for start in range(0, len(rows), page_size):
            _insert_into_sqlite(connection, table, columns, rows[start : start + page_size])
    else:
        statement = _from_json(connection.dialect, table, columns)
        connection.execute(statement, {"rows": _as_json(rows)})


def _insert_into_sqlite(
    connection: Connection, table: Table, columns: tuple[str, ...], rows: Sequence[Sequence[Any]]
) -> None:
    """Inserts rows with one statement, whose VALUES list has parameters for them all.

    The list is padded to a power of two, and cut by LIMIT, so that there are few statements to
    prepare. `executemany` would wait for the GIL after each row, while it holds the write lock.
    """
    width = len(columns)
    if set(map(len, rows)) != {width}:
        raise ValueError(f"each row needs {width} values")
    values = list(chain.from_iterable(rows))
    for at, name in enumerate(columns):
        if issubclass(table.c[name].type.python_type, date):
            dates = values[at::width]
            texts = {each: _as_plain_value(each) for each in set(dates) if each}
            values[at::width] = map(texts.get, dates)
    padded_rows = min(2 ** math.ceil(math.log2(len(rows))), _SQLITE_PARAMETERS // width)
    padding = [None] * (padded_rows * width - len(values))
    placeholders = ",".join([f"({','.join('?' * width)})"] * padded_rows)
    source = f"SELECT * FROM (VALUES {placeholders}) LIMIT ?"
    statement = f"{_insert_into(connection.dialect, table, columns)} {source}"
    connection.exec_driver_sql(statement, (*values, *padding, len(rows)))


def _rows_per_statement(rows: Sequence[Sequence[Any]]) -> int:
    """Returns how many of these rows fill one statement for SQL Server.

    Each statement is a round trip and a new plan, but pymssql takes quadratic time in its length.
    """
    sample = rows[:: max(len(rows) // 50, 1)]
    row_length = sum(len(str(row)) for row in sample) // len(sample)
    return min(max(_STATEMENT_LENGTH // row_length, 25), 600)


def execute_among(
    connection: Connection,
    statement: _Statement,
    column: Column[Any],
    values: Iterable[Any],
    **parameters: object,
) -> "CursorResult[*tuple[Any, ...]]":
    """Runs a statement on the rows whose `column` has one of `values`.

    Give the same `statement` object each time, since what is built from it is cached.
    """
    dialect = connection.dialect.name if connection.dialect.name in DIALECTS_WITH_JSON else None
    among = _as_json(list(values)) if dialect else list(values)
    return connection.execute(_narrowed(dialect, statement, column), parameters | {"among": among})


def rows_among(
    connection: Connection,
    statement: _Statement,
    column: Column[Any],
    values: Iterable[Any],
    **parameters: object,
) -> "list[Row[*tuple[Any, ...]]]":
    """As `execute_among`, for any number of values. Gives the rows, if the statement has any."""
    in_order = sorted(values)
    rows: list[Row[*tuple[Any, ...]]] = []
    for start in range(0, len(in_order), _MOST_PARAMETERS):
        some = in_order[start : start + _MOST_PARAMETERS]
        result = execute_among(connection, statement, column, some, **parameters)
        if result.returns_rows:
            rows += result.all()
    return rows


@lru_cache(128)
def _narrowed(dialect: str | None, statement: _Statement, column: Column[Any]) -> Executable:
    """The statement, limited to the values in its parameter `among`."""
    if not dialect:
        return statement.where(column.in_(bindparam("among", expanding=True)))
    packed = bindparam("among", type_=Text)
    if dialect == "sqlite":
        return statement.where(column.in_(select(func.json_each(packed).table_valued("value"))))
    # As an array, the planner looks each one up, and never reads the whole table.
    each = func.json_array_elements_text(cast(packed, JSON))
    kind = BigInteger if column.type.python_type is int else Text
    return statement.where(column == any_(func.array(select(cast(each, kind)).scalar_subquery())))


@lru_cache(128)
def _from_json(dialect: Dialect, table: Table, columns: tuple[str, ...]) -> TextClause:
    """Returns PostgreSQL's statement that inserts the rows in its JSON parameter `rows`."""
    # A cast to VARCHAR(n) would cut text that is too long, where the column refuses it.
    kinds = [table.c[name].type.compile(dialect).partition("(")[0] for name in columns]
    kinds = [kind.partition(" COLLATE")[0] for kind in kinds]
    values = [f"CAST(value ->> {at} AS {kind})" for at, kind in enumerate(kinds)]
    source = f"SELECT {', '.join(values)} FROM jsonb_array_elements(CAST(:rows AS jsonb))"
    return text(f"{_insert_into(dialect, table, columns)} {source}")


def _insert_into(dialect: Dialect, table: Table, columns: tuple[str, ...]) -> str:
    preparer = dialect.identifier_preparer
    return f"INSERT INTO {preparer.format_table(table)} ({', '.join(map(preparer.quote, columns))})"


def _as_json(values: Sequence[Any]) -> str:
    return orjson.dumps(values, _as_plain_value, orjson.OPT_PASSTHROUGH_DATETIME).decode()


def _as_plain_value(value: object) -> str | list[Any]:
    """Returns a moment as SQLAlchemy writes it to SQLite, and a named tuple as a list."""
    if isinstance(value, datetime):
        return value.isoformat(" ", "microseconds")
    if isinstance(value, date):
        return str(value)
    if isinstance(value, tuple):
        return list(value)
    raise TypeError
