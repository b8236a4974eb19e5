"""Asks each database's own index which torrents have all of some words."""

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

from infoant.catalogue.tables import search, torrent


class TextIndex(Protocol):
    def having(self, anywhere: Collection[str], in_name: Collection[str]) -> Select[int]:
        """The torrents' ids."""

    def among(self, ids: Select[int]) -> ColumnElement[bool]:
        """A condition on `torrent` that the planner will start from."""


class _Fts5:
    """The migration's triggers feed it. A name's words are also there with a "^" before them."""

    _fts = table("infoant_fts", column("rowid"), column("infoant_fts"))

    def having(self, anywhere: Collection[str], in_name: Collection[str]) -> Select[int]:
        words = [f'"{word}"' for word in anywhere] + [f'"^{word}"' for word in in_name]
        return select(self._fts.c.rowid).where(self._fts.c.infoant_fts.match(" ".join(words)))

    def among(self, ids: Select[int]) -> ColumnElement[bool]:
        return torrent.c.id.in_(ids)


class _Gin:
    def __init__(self, connection: Connection) -> None:
        # The planner can only guess how common a set of words is; the finder knows.
        connection.exec_driver_sql("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")

    def having(self, anywhere: Collection[str], in_name: Collection[str]) -> Select[int]:
        asked = ((search.c.all_words, anywhere), (search.c.name_words, in_name))
        return select(search.c.torrent_id).where(
            *(
                func.string_to_array(text, literal_column("' '")).bool_op("@>")(
                    bindparam(None, list(words), ARRAY(Text))
                )
                for text, words in asked
                if words
            )
        )

    def among(self, ids: Select[int]) -> ColumnElement[bool]:
        return torrent.c.id == any_(func.array(ids.scalar_subquery()))


def text_index(connection: Connection) -> TextIndex | None:
    """MySQL's and SQL Server's own cannot be given words as they are, or must be installed."""
    if connection.dialect.name == "postgresql":
        return _Gin(connection)
    return _Fts5() if connection.dialect.name == "sqlite" else None
