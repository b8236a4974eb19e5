"""Finds the first torrents that match, in an order, without visiting all that match.

There are two ways, and each is slow where the other is quick. A walk goes down the order and tests
each torrent, which soon fills a page if the words are common. The text index gives every match, to
be sorted, which is cheap if they are rare. So a short walk comes first, and then the index says
which way to go on.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, func, literal_column, select, tuple_

from infoant.catalogue.search.engines import text_conditions, text_index
from infoant.catalogue.search.index import label
from infoant.catalogue.search.query import Filters, Order, Query
from infoant.catalogue.tables import search, torrent

# Each is in torrents for each result that is wanted.
SHORT_WALK = 25
LONG_WALK = 1000
FEW_MATCHES = 200

_KEYS: dict[Order, tuple[Column[Any], ...]] = {
    Order.RELEVANCE: (torrent.c.id,),
    Order.NEWEST: (torrent.c.first_seen, torrent.c.id),
    Order.SIZE: (torrent.c.total_size, torrent.c.id),
    Order.HITS: (torrent.c.hits, torrent.c.id),
}

Conditions = list[ColumnElement[bool]]


def conditions_of(filters: Filters) -> dict[Column[Any], Conditions]:
    """By the column that they are on."""
    size, seen = torrent.c.total_size, torrent.c.first_seen
    return {
        torrent.c.category: [torrent.c.category == filters.category] if filters.category else [],
        torrent.c.language: [torrent.c.language == filters.language] if filters.language else [],
        size: ([] if filters.min_size is None else [size >= filters.min_size])
        + ([] if filters.max_size is None else [size <= filters.max_size]),
        seen: ([seen >= filters.since] if filters.since else [])
        + ([seen < filters.before] if filters.before else []),
    }


class Finder:
    def __init__(
        self, connection: Connection, query: Query, filters: Filters, order: Order
    ) -> None:
        self._connection = connection
        self._query = query
        self._order = order
        self._keys = _KEYS[order]
        self._conditions = conditions_of(filters)
        self._labels = {label(each) for each in (filters.category, filters.language) if each}
        self._index = text_index(connection) if query.wanted or self._labels else None

    def first(self, count: int) -> list[int]:
        """Their ids. By relevance, those that match by name alone come before the rest."""
        if self._order != Order.RELEVANCE or not self._query.wanted:
            return self._first(count, by_name=False)
        ids = self._first(count, by_name=True)
        if len(ids) < count:
            ids = list(dict.fromkeys(ids + self._first(count, by_name=False)))
        return ids[:count]

    def _first(self, count: int, *, by_name: bool) -> list[int]:
        matching = self._matching(by_name)
        if not self._index:
            return self._ids(matching, count)
        if (ids := self._walk(matching, count, count * SHORT_WALK)) is not None:
            return ids
        candidates = self._index.candidates(self._query, self._labels, by_name=by_name)
        few = count * FEW_MATCHES
        some = select(func.count()).select_from(candidates.limit(few).subquery())
        is_common = self._connection.scalar(some) == few
        if is_common and (ids := self._walk(matching, count, count * LONG_WALK)) is not None:
            return ids
        return self._ids([self._index.among(candidates), *matching], count)

    def _walk(self, matching: Conditions, count: int, steps: int) -> list[int] | None:
        """None if that many steps settle nothing."""
        start = self._conditions.get(self._keys[0], [])
        end = self._connection.execute(
            self._ordered(self._keys, start).offset(steps).limit(1)
        ).first()
        if end is None:
            return self._ids(matching, count)
        ids = self._ids([tuple_(*self._keys) > tuple(end), *matching], count)
        return ids if len(ids) == count else None

    def _matching(self, by_name: bool) -> Conditions:
        terms = text_conditions(self._query, by_name=by_name)
        conditions = [each for some in self._conditions.values() for each in some]
        if terms:  # not a join, which a planner would be free to turn round
            one: ColumnElement[int] = literal_column("1")
            its_words = select(one).where(search.c.torrent_id == torrent.c.id, *terms)
            conditions.append(its_words.scalar_subquery() == one)
        return conditions

    def _ids(self, conditions: Conditions, count: int) -> list[int]:
        query = self._ordered([torrent.c.id], conditions).limit(count)
        return list(self._connection.scalars(query))

    def _ordered(self, columns: Sequence[Column[Any]], conditions: Conditions) -> Any:
        return select(*columns).where(*conditions).order_by(*(key.desc() for key in self._keys))
