"""Asks each database's own text index which torrents or page records match."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Text,
    any_,
    cast,
    column,
    func,
    literal,
    literal_column,
    select,
    table,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from infoant.catalogue.spelling import BREAK
from infoant.catalogue.tables import page_search, search, torrent
from infoant.search.query import Query

# Each database's function for a substring's position, which takes half the time of LIKE.
_POSITION: dict[str, Callable[[ColumnElement[str], str], ColumnElement[int]]] = {
    "sqlite": func.instr,
    "mysql": func.instr,
    "postgresql": func.strpos,
    "mssql": lambda text, part: func.charindex(part, text),
}

Labels = list[list[str]]  # a match has one label from each list


class Subject(NamedTuple):
    """What is searched for."""

    id: Column[int]
    words_id: Column[int]  # the same number, in the table that has its words
    fts: str  # SQLite's index of that table


TORRENTS = Subject(torrent.c.id, search.c.torrent_id, "infoant_fts")
RECORDS = Subject(page_search.c.id, page_search.c.id, "infoant_page_fts")


class Matches(NamedTuple):
    number: int
    condition: ColumnElement[
        bool
    ]  # on the subject's id, in a form that the planner will start from


class TextIndex(Protocol):
    def matches(self, query: Query, labels: Labels, *, by_name: bool, most: int | None) -> Matches:
        """Those that `text_conditions` would find. Needs a label or a wanted term."""


def text_conditions(
    subject: Subject, query: Query, dialect: str, *, by_name: bool
) -> list[ColumnElement[bool]]:
    """The definition of a match, in SQL that works on every database."""
    words = subject.words_id.table.c
    position, text = _POSITION[dialect], words.name_words if by_name else words.all_words
    return [
        *(position(text, f" {term} ") > 0 for term in query.wanted),
        *(position(words.all_words, f" {term} ") == 0 for term in query.unwanted),
    ]


class _Fts5:
    """SQLite's index, filled by triggers. The words of a name are also indexed after a "^"."""

    def __init__(self, connection: Connection, subject: Subject) -> None:
        self._id, self._name = subject.id, subject.fts
        self._fts = table(subject.fts, column("rowid"), column(subject.fts))
        self._connection = connection

    def matches(self, query: Query, labels: Labels, *, by_name: bool, most: int | None) -> Matches:
        wanted = [f" {term}".replace(" ", " ^") if by_name else term for term in query.wanted]
        match = " AND ".join(map(_any_of, [*([term] for term in wanted), *labels]))
        if query.unwanted:
            match += f" NOT {_any_of(query.unwanted)}"
        found = select(self._fts.c.rowid).where(self._fts.c[self._name].match(match))
        [ids] = found.limit(most).subquery().c
        number, packed = self._connection.execute(
            select(func.count(), func.json_group_array(ids))
        ).one()
        return Matches(number, self._id.in_(select(func.json_each(packed).table_valued("value"))))


def _any_of(phrases: Iterable[str]) -> str:
    return "(" + " OR ".join(f'"{each}"' for each in phrases) + ")"


class _Gin:
    """PostgreSQL's index. It has no word positions, so phrases are checked on the rows found."""

    def __init__(self, connection: Connection, subject: Subject) -> None:
        self._connection, self._subject = connection, subject
        # The planner can only guess how common a set of words is; the finder knows.
        connection.exec_driver_sql(
            "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL work_mem = '32MB'; "
            "SET LOCAL max_parallel_workers_per_gather = 0"
        )

    def matches(self, query: Query, labels: Labels, *, by_name: bool, most: int | None) -> Matches:
        words = [f"'{word}'" for term in query.wanted for word in term.split() if word != BREAK]
        anywhere = ["('" + "' | '".join(some) + "')" for some in labels]
        anywhere += [] if by_name else words
        if anywhere:  # labels alone would make PostgreSQL read the whole index
            anywhere += [f"!'{term}'" for term in query.unwanted if " " not in term]
        columns = self._subject.words_id.table.c
        asked = ((columns.all_words, anywhere), (columns.name_words, words if by_name else []))
        found = select(self._subject.words_id).where(
            *(_has(text, terms) for text, terms in asked if terms),
            *text_conditions(self._subject, query, "postgresql", by_name=by_name),
        )
        [ids] = found.limit(most).subquery().c
        number, packed = self._connection.execute(
            select(func.count(), cast(func.array_agg(ids), Text))
        ).one()
        unpacked = select(func.unnest(cast(literal(packed, Text), ARRAY(BigInteger))))
        return Matches(number, self._subject.id == any_(func.array(unpacked.scalar_subquery())))


def _has(text: ColumnElement[str], terms: list[str]) -> ColumnElement[Any]:
    """The left side is the expression that the migration indexed."""
    vector = func.array_to_tsvector(func.string_to_array(func.btrim(text), literal_column("' '")))
    return vector.bool_op("@@")(cast(" & ".join(terms), TSQUERY))


def text_index(connection: Connection, subject: Subject) -> TextIndex | None:
    """None on MySQL and SQL Server, whose indexes split words themselves, or are optional."""
    if connection.dialect.name == "postgresql":
        return _Gin(connection, subject)
    return _Fts5(connection, subject) if connection.dialect.name == "sqlite" else None
