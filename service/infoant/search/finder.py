"""Finds the first matching torrents or records in a given order, without reading every match.

There are two plans. An ordered scan tests each row in turn, which fills a page quickly when the
words are common. An index lookup gets all matches and sorts them, which is cheap when the words are
rare. A short scan runs first. If that does not fill the page, a count of the index's matches, up to
a limit, decides between the lookup and a longer scan.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, literal_column, select, tuple_

from infoant.catalogue.search_index import SIZE_CLASSES, label, size_class
from infoant.catalogue.tables import torrent
from infoant.search.indexes import TORRENTS, Labels, Matches, Subject, text_conditions, text_index
from infoant.search.query import Filters, Order, Query

# These are multiplied by the number of results wanted.
SHORT_SCAN = 40  # rows that the first scan tests
LONG_SCAN = 1000  # rows that the second scan tests
FEW_MATCHES = 120  # with fewer matches than this, sorting them all beats a second scan

_KEYS: dict[Order, tuple[Column[Any], ...]] = {
    Order.RELEVANCE: (torrent.c.id,),
    Order.NEWEST: (torrent.c.first_seen, torrent.c.id),
    Order.SIZE: (torrent.c.total_size, torrent.c.id),
    Order.HITS: (torrent.c.hits, torrent.c.id),
    Order.SEEDERS: (torrent.c.seeders, torrent.c.id),
}

Conditions = list[ColumnElement[bool]]


def conditions_of(filters: Filters) -> dict[Column[Any], Conditions]:
    """The filters as SQL conditions, grouped by column."""
    size, seen = torrent.c.total_size, torrent.c.first_seen
    return {
        torrent.c.category: [torrent.c.category == filters.category] if filters.category else [],
        torrent.c.language: [torrent.c.language == filters.language] if filters.language else [],
        size: ([] if filters.min_size is None else [size >= filters.min_size])
        + ([] if filters.max_size is None else [size <= filters.max_size]),
        seen: ([seen >= filters.since] if filters.since else [])
        + ([seen < filters.before] if filters.before else []),
    }


def labels_for(filters: Filters) -> list[list[str]]:
    """The filters as index words. A torrent that passes them has a label from each list."""
    labels = [[label(each)] for each in (filters.category, filters.language) if each]
    if filters.min_size or filters.max_size is not None:
        least = size_class(filters.min_size or 0)
        most = SIZE_CLASSES[-1] if filters.max_size is None else size_class(filters.max_size)
        labels.append([label(each) for each in range(least, max(least, most) + 1)])
    return labels


def text_test(
    connection: Connection, subject: Subject, query: Query, *, by_name: bool = False
) -> Conditions:
    """A subquery, since a planner could reorder a join and lose the ordered scan."""
    terms = text_conditions(subject, query, connection.dialect.name, by_name=by_name)
    if not terms or subject.id is subject.words_id:
        return terms
    one: ColumnElement[int] = literal_column("1")
    its_words = select(one).where(subject.words_id == subject.id, *terms)
    return [its_words.scalar_subquery() == one]


def find_torrents(
    connection: Connection, query: Query, filters: Filters, order: Order, count: int
) -> list[int]:
    """The ids of the first `count` matches."""

    def find(order: Order, count: int, *counted: ColumnElement[bool]) -> list[int]:
        conditions = conditions_of(filters) | {torrent.c.seeders: list(counted)}
        is_selective = bool(query.wanted or filters.category or filters.language)
        choice = Choice(query, conditions, labels_for(filters), is_selective)
        finder = Finder(connection, TORRENTS, choice, _KEYS[order])
        return finder.first(count, by_relevance=order == Order.RELEVANCE)

    if order != Order.SEEDERS:
        return find(order, count)
    # Those not yet counted come last. Databases differ in where they sort nulls.
    ids = find(order, count, torrent.c.seeders.is_not(None))
    missing = count - len(ids)
    return ids + find(Order.NEWEST, missing, torrent.c.seeders.is_(None)) if missing else ids


class Choice(NamedTuple):
    query: Query
    conditions: dict[Column[Any], Conditions]
    labels: Labels
    can_use_index: bool


class Finder:
    def __init__(
        self, connection: Connection, subject: Subject, choice: Choice, keys: Sequence[Column[Any]]
    ) -> None:
        """The order is by `keys`, descending."""
        self._connection = connection
        self._subject = subject
        self._query, self._conditions, self._labels, can_use_index = choice
        self._keys = keys
        self._filters = [each for some in self._conditions.values() for each in some]
        self._index = text_index(connection, subject) if can_use_index else None

    def first(self, count: int, *, by_relevance: bool) -> list[int]:
        """The ids of the first `count` matches. By relevance, matches in the name come first."""
        if not (by_relevance and self._query.wanted):
            return self._first(count, by_name=False)
        ids = self._first(count, by_name=True)
        if len(ids) < count:
            ids = list(dict.fromkeys(ids + self._first(count, by_name=False)))
        return ids[:count]

    def _first(self, count: int, *, by_name: bool) -> list[int]:
        matching = self._filters + text_test(
            self._connection, self._subject, self._query, by_name=by_name
        )
        if not self._index:
            return self._ids(matching, count)
        scan = partial(self._scan, matching, count)
        look_up = partial(self._index.matches, self._query, self._labels, by_name=by_name)
        ids, is_complete = scan(count * SHORT_SCAN)
        if is_complete:
            return ids
        if len(ids) < 2:  # the words may be rare
            matches = look_up(most=count * FEW_MATCHES)
            if matches.number < count * FEW_MATCHES:
                return self._among(matches, count)
        ids, is_complete = scan(count * LONG_SCAN)
        return ids if is_complete else self._among(look_up(most=None), count)

    def _scan(self, matching: Conditions, count: int, rows: int) -> tuple[list[int], bool]:
        """The matches among the first `rows`, and whether they are the whole answer."""
        start = self._conditions.get(self._keys[0], [])
        in_order = self._ordered(self._keys, start)
        end = self._connection.execute(in_order.offset(rows).limit(1)).first()
        ids = self._ids([tuple_(*self._keys) > tuple(end), *matching] if end else matching, count)
        return ids, len(ids) == count or not end

    def _among(self, matches: Matches, count: int) -> list[int]:
        return self._ids([matches.condition, *self._filters], count) if matches.number else []

    def _ids(self, conditions: Conditions, count: int) -> list[int]:
        query = self._ordered([self._subject.id], conditions).limit(count)
        return list(self._connection.scalars(query))

    def _ordered(self, columns: Sequence[Column[Any]], conditions: Conditions) -> Any:
        return select(*columns).where(*conditions).order_by(*(key.desc() for key in self._keys))
