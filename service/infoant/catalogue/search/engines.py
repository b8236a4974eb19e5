"""Asks each database's own index for the torrents that may match."""

from collections.abc import Collection
from typing import Protocol

from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Select,
    Text,
    any_,
    bindparam,
    column,
    func,
    literal_column,
    select,
    table,
)

from infoant.catalogue.search.query import Query
from infoant.catalogue.search.spelling import BREAK
from infoant.catalogue.tables import search, torrent


def text_conditions(query: Query, *, by_name: bool) -> list[ColumnElement[bool]]:
    """What a match is, on every database. Spelt text has none of LIKE's special characters."""
    text = search.c.name_words if by_name else search.c.all_words
    return [
        *(text.like(f"% {term} %") for term in query.wanted),
        *(search.c.all_words.not_like(f"% {term} %") for term in query.unwanted),
    ]


class TextIndex(Protocol):
    def candidates(self, query: Query, labels: Collection[str], *, by_name: bool) -> Select[int]:
        """Their ids. There must be a label or a wanted term."""

    def among(self, ids: Select[int]) -> ColumnElement[bool]:
        """A condition on `torrent` that the planner will start from."""


class _Fts5:
    """The migration's triggers feed it. A name's words are also there with a "^" before them."""

    _fts = table("infoant_fts", column("rowid"), column("infoant_fts"))

    def candidates(self, query: Query, labels: Collection[str], *, by_name: bool) -> Select[int]:
        wanted = [f" {term}".replace(" ", " ^") if by_name else term for term in query.wanted]
        match = " AND ".join(f'"{term}"' for term in (*wanted, *labels))
        if query.unwanted:
            match += " NOT (" + " OR ".join(f'"{term}"' for term in query.unwanted) + ")"
        return select(self._fts.c.rowid).where(self._fts.c.infoant_fts.match(match))

    def among(self, ids: Select[int]) -> ColumnElement[bool]:
        return torrent.c.id.in_(ids)


class _Gin:
    def __init__(self, connection: Connection) -> None:
        # The planner can only guess how common a set of words is; the finder knows.
        connection.exec_driver_sql("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")

    def candidates(self, query: Query, labels: Collection[str], *, by_name: bool) -> Select[int]:
        words = {word for term in query.wanted for word in term.split()} - {BREAK}
        anywhere, in_name = (labels, words) if by_name else ({*labels, *words}, ())
        return select(search.c.torrent_id).where(
            *(
                func.string_to_array(text, literal_column("' '")).bool_op("@>")(
                    bindparam(None, list(asked), ARRAY(Text))
                )
                for text, asked in ((search.c.all_words, anywhere), (search.c.name_words, in_name))
                if asked
            ),
            *text_conditions(query, by_name=by_name),
        )

    def among(self, ids: Select[int]) -> ColumnElement[bool]:
        return torrent.c.id == any_(func.array(ids.scalar_subquery()))


def text_index(connection: Connection) -> TextIndex | None:
    """MySQL's and SQL Server's own cannot be given words as they are, or must be installed."""
    if connection.dialect.name == "postgresql":
        return _Gin(connection)
    return _Fts5() if connection.dialect.name == "sqlite" else None
