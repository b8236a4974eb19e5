"""Finds the first matching torrents or records in a given order, without reading every match.

There are two plans. An ordered scan tests each row in turn, which fills a page quickly when the
words are common. An index lookup gets all matches, which is cheap when the words are rare. A short
scan shows which it is.

First the matches are counted, up to a limit. If they are within it, they are simply sorted. For
common words a sample shows that they are not, which spares the count.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, Select, select, tuple_

from infoant.catalogue.tables import torrent
from infoant.core.text import counted
from infoant.search.filters import Filters
from infoant.search.indexes import TextIndex, text_index
from infoant.search.matching import (
    TORRENTS,
    Conditions,
    Matcher,
    Subject,
    among,
    has_row,
    value_in_row,
)
from infoant.search.postings import uses_postings
from infoant.search.query import Order, Query
from infoant.search.terms import Group

MOST_COUNTED = 1000

# These are multiplied by the number of results wanted.
SHORT_SCAN = 40  # rows that the first scan tests
LONG_SCAN = 1000  # rows that the second scan tests
FEW_MATCHES = 120  # with fewer matches than this, sorting them all beats a second scan

_FEW_DATED = 5000  # torrents between two dates, which are sooner scanned than looked up

Keys = Sequence[Column[Any]]  # of an order, which is descending

_KEYS: dict[Order, Keys] = {
    Order.RELEVANCE: (torrent.c.id,),
    Order.NEWEST: (torrent.c.first_seen, torrent.c.id),
    Order.SIZE: (torrent.c.total_size, torrent.c.id),
    Order.HITS: (torrent.c.hits, torrent.c.id),
    Order.SEEDERS: (torrent.c.seeders, torrent.c.id),
}


class Matches(NamedTuple):
    ids: list[int]
    total: int  # MOST_COUNTED + 1 stands for any number above


def total_text(total: int) -> str:
    return f"over {MOST_COUNTED:,} results" if total > MOST_COUNTED else counted(total, "result")


class Choice(NamedTuple):
    query: Query
    conditions: dict[Column[Any], Conditions]
    labels: Sequence[Group] = ()
    can_use_index: bool = True


def find_torrents(
    connection: Connection,
    query: Query,
    filters: Filters,
    order: Order,
    count: int,
    *,
    can_use_index: bool = True,
) -> Matches:
    """The first `count` matches."""
    labels = list(filters.labels())
    labels += filters.size_labels() if labels or query.wanted else ()

    def find(order: Order, count: int, *seeders: ColumnElement[bool]) -> Matches:
        conditions = filters.conditions() | {torrent.c.seeders: list(seeders)}
        choice = Choice(query, conditions, labels, can_use_index)
        finder = Finder(connection, TORRENTS, choice, _KEYS[order])
        return finder.first(count, by_relevance=order == Order.RELEVANCE)

    if order != Order.SEEDERS:
        return find(order, count)
    # Those not yet counted come last. Databases differ in where they sort nulls.
    known = find(order, count, torrent.c.seeders.is_not(None))
    if len(known.ids) == count and known.total > MOST_COUNTED:
        return known
    others = find(Order.NEWEST, max(count - len(known.ids), 1), torrent.c.seeders.is_(None))
    return Matches(
        (known.ids + others.ids)[:count], min(known.total + others.total, MOST_COUNTED + 1)
    )


class Finder:
    def __init__(
        self, connection: Connection, subject: Subject, choice: Choice, keys: Keys
    ) -> None:
        self._connection, self._subject, self._keys = connection, subject, keys
        self._query, self._conditions, self._labels, can_use_index = choice
        self._filters = [each for some in self._conditions.values() for each in some]
        self._matcher = Matcher(connection, subject)
        self._index = text_index(connection, subject) if can_use_index else None

    def first(self, count: int, *, by_relevance: bool) -> Matches:
        """The first `count` matches."""
        ranked = by_relevance and bool(self._query.wanted)
        exact = self._exact_matches(max(count, MOST_COUNTED + 1))
        if (few := self._all_if_few()) is not None and len(ids := {*few, *exact}) <= MOST_COUNTED:
            return Matches(self._sorted(list(ids), count, ranked=ranked), len(ids))
        first = exact if ranked else []
        for tier in self._query.tiers if ranked else [self._query]:
            if len(first) < count:
                first = list(dict.fromkeys(first + self._first(tier, count)))
        if not ranked and set(exact) - set(first):
            first = self._sorted([*first, *exact], count)
        return Matches(first[:count], MOST_COUNTED + 1)

    def _exact_matches(self, most: int) -> list[int]:
        if not (self._query.exact and self._index and self._subject is TORRENTS):
            return []
        return self._look_up_in_order(self._index, Query(((self._query.exact,),)), most, labels=())

    def _index_for(self, query: Query) -> TextIndex | None:
        return self._index if query.wanted or self._labels else None

    def _all_if_few(self) -> list[int] | None:
        query, most = self._query, MOST_COUNTED + 1
        dates = self._conditions.get(torrent.c.first_seen)  # no label stands for these
        keys = _KEYS[Order.NEWEST] if dates else self._keys[-1:]
        if not (index := self._index_for(query)):
            ids = self._ids(self._matching(query, keys).limit(most))
        elif index.sample.is_surely_over(MOST_COUNTED, query, self._checks(query)):
            return None
        elif dates and not self._row_after(_FEW_DATED, keys, dates):
            ids = self._ids(self._matching_in_order(query, keys).limit(most))
        else:
            ids = self._look_up(index, query, most)
        return ids if len(ids) < most else None

    def _first(self, query: Query, count: int) -> list[int]:
        if not (index := self._index_for(query)):
            return self._ids(self._matching_in_order(query, self._keys).limit(count))
        if index.is_ordered and len(self._keys) == 1:
            return self._look_up_in_order(index, query, count, self._labels)
        ids, is_complete = self._scan(query, self._keys, count, count * SHORT_SCAN)
        if is_complete:
            return ids
        if len(ids) < 2:  # the words may be rare
            # A scan by id reads rows as they lie, so it wins against fewer matches.
            few = count * (FEW_MATCHES if self._keys[1:] else FEW_MATCHES // 5 + 1)
            if len(matches := self._look_up(index, query, few)) < few:
                return self._sorted(matches, count)
        ids, is_complete = self._scan(query, self._keys, count, count * LONG_SCAN)
        return ids if is_complete else self._look_up_in_order(index, query, count, self._labels)

    def _scan(self, query: Query, keys: Keys, count: int, rows: int) -> tuple[list[int], bool]:
        """The first matches among the first `rows`, and whether they are the whole answer."""
        own = self._keys_in_use(query, keys)
        end = self._row_after(rows, own, self._conditions.get(keys[0], []))
        # The bound comes first, since of two on one column SQLite seeks by the first.
        bound = [self._before(own, end)] if end else []
        ids = self._ids(self._matching_in_order(query, keys, *bound).limit(count))
        return ids, len(ids) == count or not end

    def _row_after(self, rows: int, keys: Keys, conditions: Conditions) -> Sequence[Any] | None:
        in_order = _descending(select(*keys).where(*conditions), keys)
        return self._connection.execute(in_order.offset(rows).limit(1)).first()

    def _before(self, keys: Keys, end: Sequence[Any]) -> Any:
        if len(keys) == 1:
            return keys[0] > end[0]
        if uses_postings(self._connection):  # these seek no index by a pair
            return (keys[0] >= end[0]) & ((keys[0] > end[0]) | (keys[1] > end[1]))
        return tuple_(*keys) > tuple(end)

    def _keys_in_use(self, query: Query, keys: Keys) -> Keys:
        """In the order of ids, the table of words can be read by itself."""
        return [self._subject.words_id] if query.has_terms and len(keys) == 1 else keys

    def _matching(self, query: Query, keys: Keys, *bound: ColumnElement[bool]) -> Select[Any]:
        if self._keys_in_use(query, keys) is not keys:
            return select(self._subject.words_id).where(*bound, *self._checks(query))
        words = self._matcher.on_subject(query)
        return select(self._subject.id).where(*bound, *self._filters, *words)

    def _matching_in_order(
        self, query: Query, keys: Keys, *bound: ColumnElement[bool]
    ) -> Select[Any]:
        return _descending(self._matching(query, keys, *bound), self._keys_in_use(query, keys))

    def _checks(self, query: Query) -> Conditions:
        """All that a match must meet, for a statement that reads the table of words."""
        checks = self._matcher.on_words(query)
        if self._filters:
            checks.append(has_row(self._subject.id, self._subject.words_id, self._filters))
        return checks

    def _look_up(self, index: TextIndex, query: Query, most: int) -> list[int]:
        if self._filters or (matches := index.matches(query)) is None:
            matches = index.candidates(query, self._labels).where(*self._checks(query))
        return self._ids((matches.distinct() if index.has_repeats else matches).limit(most))

    def _look_up_in_order(
        self, index: TextIndex, query: Query, count: int, labels: Sequence[Group]
    ) -> list[int]:
        subject = self._subject
        matches = index.candidates(query, labels).where(*self._checks(query))
        keys = [
            *(value_in_row(key, subject.id, subject.words_id) for key in self._keys[:-1]),
            index.id,
        ]
        labelled = [key.label(f"key_{at}") for at, key in enumerate(keys)]
        matches = _descending(matches.add_columns(*labelled), labelled)
        return self._ids((matches.distinct() if index.has_repeats else matches).limit(count))

    def _sorted(self, ids: list[int], count: int, *, ranked: bool = False) -> list[int]:
        if len(ids) < 2 or (len(self._keys) == 1 and not ranked):
            return sorted(set(ids), reverse=True)[:count]
        rows = select(self._subject.id).where(among(self._subject.id, ids))
        if ranked:
            rows = rows.order_by(self._matcher.rank(self._query))
        return self._ids(_descending(rows, self._keys).limit(count))

    def _ids(self, statement: Select[Any]) -> list[int]:
        return list(self._connection.scalars(statement))


def _descending(statement: Select[Any], keys: Sequence[ColumnElement[Any]]) -> Select[Any]:
    return statement.order_by(*(key.desc() for key in keys))
