"""The definition of a match, in SQL that works on every database."""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    BINARY,
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Integer,
    Table,
    TypeDecorator,
    and_,
    bindparam,
    case,
    cast,
    func,
    literal_column,
    or_,
    select,
)

from infoant.catalogue.tables import page_posting, page_search, posting, search, torrent
from infoant.search.query import Query
from infoant.search.terms import Group, needle
from infoant.search.word_forms import is_gapless

Conditions = list[ColumnElement[bool]]

# Each database's function for a substring's position, which takes half the time of LIKE.
_POSITION: dict[str, Callable[[ColumnElement[str], str], ColumnElement[int]]] = {
    "sqlite": func.instr,
    "mysql": lambda text, part: func.instr(cast(text, BINARY), part),  # bytes compare faster
    "postgresql": func.strpos,
    "mssql": lambda text, part: func.charindex(part, text),
}
_ZERO: ColumnElement[int] = literal_column("0")
_ONE: ColumnElement[int] = literal_column("1")


class Subject(NamedTuple):
    """The tables for one kind of search: of torrents, or of page records."""

    id: Column[int]
    words_id: Column[int]  # the same number, in the table that has its words
    fts: str  # SQLite's index of that table
    postings: Table  # and that of MySQL and SQL Server


TORRENTS = Subject(torrent.c.id, search.c.torrent_id, "infoant_fts", posting)
RECORDS = Subject(page_search.c.id, page_search.c.id, "infoant_page_fts", page_posting)


class _IdList(TypeDecorator[Collection[int]]):
    """Ids that are written into a statement at once. One by one, a thousand take 15 ms."""

    impl = Integer
    cache_ok = True

    def literal_processor(self, dialect: Dialect) -> Callable[[Collection[int]], str]:
        return lambda ids: f"({', '.join([f'{each:d}' for each in ids]) or 'NULL'})"


def among(key: Column[int], ids: Collection[int]) -> ColumnElement[bool]:
    """Returns `key IN (ids)`, with literal ids since there may be too many for parameters."""
    return key.bool_op("IN")(bindparam("ids", list(ids), _IdList(), literal_execute=True))


def has_row(
    key: Column[int], outer: Column[int], conditions: Sequence[ColumnElement[bool]]
) -> ColumnElement[bool]:
    """Returns the condition that the row whose `key` is `outer` meets the conditions.

    It is a scalar subquery, because a planner may reorder a join or an EXISTS and so lose the
    intended plan.
    """
    return value_in_row(_ONE, key, outer, *conditions) == _ONE


def value_in_row(
    value: ColumnElement[Any],
    key: Column[int],
    outer: Column[int],
    *conditions: ColumnElement[bool],
) -> ColumnElement[Any]:
    """Returns `value` from the row whose `key` is `outer`, or NULL if it fails the conditions."""
    if key is outer:
        return case((and_(*conditions), value)) if conditions else value
    row = select(value).where(key == outer, *conditions)
    return row.correlate_except(key.table).scalar_subquery()


class Matcher:
    """Builds the SQL conditions that test a row's words against a query."""

    def __init__(self, connection: Connection, subject: Subject) -> None:
        self._position = _POSITION[connection.dialect.name]
        self._subject = subject
        self._words = subject.words_id.table.c

    def _has_any(self, text: ColumnElement[str], group: Group) -> ColumnElement[bool]:
        # The name's words are much shorter, and only they can have a gapless form.
        places = ((self._words.name_words if is_gapless(term) else text, term) for term in group)
        return or_(*(self._position(place, needle(term)) > _ZERO for place, term in places))

    def on_words(self, query: Query) -> Conditions:
        """Returns the conditions for a statement on the table of words, ignoring `query.exact`."""
        anywhere = self._words.all_words
        text = self._words.name_words if query.in_name else anywhere
        return [
            *(self._has_any(text, group) for group in query.wanted),
            *(self._position(anywhere, needle(term)) == _ZERO for term in query.unwanted),
        ]

    def on_subject(self, query: Query, *, or_exact: bool = False) -> Conditions:
        """Returns the conditions for a statement on the table of torrents or records."""
        tests = self.on_words(query)
        if or_exact and query.exact:
            tests = [self._is_exact(query) | and_(*tests)]
        return [has_row(self._subject.words_id, self._subject.id, tests)] if tests else []

    def rank(self, query: Query) -> ColumnElement[int]:
        """Returns an expression for a match's relevance, where lower is better."""
        tests = [self._is_exact(query), *(and_(*self.on_words(each)) for each in query.tiers[:-1])]
        rank = case(*((test, at) for at, test in enumerate(tests)), else_=len(tests))
        return value_in_row(rank, self._subject.words_id, self._subject.id)

    def _is_exact(self, query: Query) -> ColumnElement[bool]:
        return self._has_any(self._words.all_words, (query.exact,))
