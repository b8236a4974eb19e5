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

_ENTRIES_FOR_A_SCANNED_ROW = 4  # A scan by id tests one row in the time of so many index entries.
_FEW_DATED = 5000  # up to this many torrents between two dates are scanned, not looked up

Keys = Sequence[Column[Any]]  # the columns to sort by, all descending

_KEYS: dict[Order, Keys] = {
    Order.RELEVANCE: (torrent.c.id,),
    Order.NEWEST: (torrent.c.first_seen, torrent.c.id),
    Order.SIZE: (torrent.c.total_size, torrent.c.id),
    Order.HITS: (torrent.c.hits, torrent.c.id),
    Order.SEEDERS: (torrent.c.seeders, torrent.c.id),
}


class Matches(NamedTuple):
    """The ids of the first matches, and the number of all matches."""

    ids: list[int]
    total: int  # MOST_COUNTED + 1 stands for any number above


def total_text(total: int) -> str:
    """Returns the number of matches in words."""
    return f"over {MOST_COUNTED:,} results" if total > MOST_COUNTED else counted(total, "result")


class Choice(NamedTuple):
    """What a match must meet: a query, SQL conditions by column, and their facets in the index."""

    query: Query
    conditions: dict[Column[Any], Conditions]
    facets: Sequence[Group] = ()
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
    """Returns the first `count` matching torrents in the given order."""
    facets = list(filters.facets())
    facets += filters.size_facets() if facets or query.wanted else ()

    def find(order: Order, count: int, *seeders: ColumnElement[bool]) -> Matches:
        conditions = filters.conditions() | {torrent.c.seeders: list(seeders)}
        choice = Choice(query, conditions, facets, can_use_index)
        finder = Finder(connection, TORRENTS, choice, _KEYS[order])
        return finder.first(count, by_relevance=order == Order.RELEVANCE)

    if order != Order.SEEDERS:
        return find(order, count)
    # Torrents without a count of seeders come last. They are found by a second search, since
    # databases differ in where they sort nulls.
    known = find(order, count, torrent.c.seeders.is_not(None))
    if len(known.ids) == count and known.total > MOST_COUNTED:
        return known
    others = find(Order.NEWEST, max(count - len(known.ids), 1), torrent.c.seeders.is_(None))
    return Matches(
        (known.ids + others.ids)[:count], min(known.total + others.total, MOST_COUNTED + 1)
    )


class Finder:
    """Chooses and runs the query plans for one search. It sorts by `keys`, descending."""

    def __init__(
        self, connection: Connection, subject: Subject, choice: Choice, keys: Keys
    ) -> None:
        self._connection = connection
        self._subject = subject
        self._keys = keys
        self._query, self._conditions, self._facets, can_use_index = choice
        self._filters = [each for some in self._conditions.values() for each in some]
        self._matcher = Matcher(connection, subject)
        self._index = text_index(connection, subject) if can_use_index else None

    def first(self, count: int, *, by_relevance: bool) -> Matches:
        """Returns the first `count` matches."""
        ranked = by_relevance and bool(self._query.wanted)
        exact = self._exact_matches(max(count, MOST_COUNTED + 1))
        few = self._all_if_few()
        if few is not None:
            ids = {*few, *exact}
            if len(ids) <= MOST_COUNTED:
                return Matches(self._sorted(list(ids), count, ranked=ranked), len(ids))
        first = exact if ranked else []
        for tier in self._query.tiers if ranked else [self._query]:
            if len(first) < count:
                first = list(dict.fromkeys(first + self._first(tier, count)))
        if not ranked and set(exact) - set(first):
            first = self._sorted([*first, *exact], count)
        return Matches(first[:count], MOST_COUNTED + 1)

    def _exact_matches(self, most: int) -> list[int]:
        """Returns the torrents whose whole name is the text that was typed."""
        if not (self._query.exact and self._index and self._subject is TORRENTS):
            return []
        return self._look_up_in_order(self._index, Query(((self._query.exact,),)), most, facets=())

    def _index_for(self, query: Query) -> TextIndex | None:
        """Returns the text index, or None if the search has no term to look up in it."""
        return self._index if query.wanted or self._facets else None

    def _all_if_few(self) -> list[int] | None:
        """Returns all matches, or None if there are more than MOST_COUNTED."""
        query = self._query
        most = MOST_COUNTED + 1
        dates = self._conditions.get(torrent.c.first_seen)  # dates have no facets in the index
        keys = _KEYS[Order.NEWEST] if dates else self._keys[-1:]
        index = self._index_for(query)
        if not index:
            ids = self._ids(self._matching(query, keys).limit(most))
        elif index.sample.is_surely_over(MOST_COUNTED, query, self._checks(query)):
            return None
        elif dates and not self._row_after(_FEW_DATED, keys, dates):
            ids = self._ids(self._matching_in_order(query, keys).limit(most))
        else:
            ids = self._look_up(index, query, most)
        return ids if len(ids) < most else None

    def _first(self, query: Query, count: int) -> list[int]:
        """Returns the first `count` matches of a query that may have many, by the cheapest plan."""
        index = self._index_for(query)
        if not index:
            return self._ids(self._matching_in_order(query, self._keys).limit(count))
        is_by_id = len(self._keys) == 1
        if is_by_id and index.is_ordered:
            return self._look_up_in_order(index, query, count, self._facets)
        should_scan = is_by_id and self._is_scan_quicker(index, query, count * LONG_SCAN)
        if is_by_id and not should_scan and index.sample.is_rare(query, self._facets):
            return self._look_up_in_order(index, query, count, self._facets)
        ids, is_complete = self._scan(query, self._keys, count, count * SHORT_SCAN)
        if is_complete:
            return ids
        if len(ids) < 2 and not should_scan:  # the words may be rare
            # A scan by id reads rows in their stored order, which is fast, so it pays sooner.
            few = count * (FEW_MATCHES if self._keys[1:] else FEW_MATCHES // 5 + 1)
            matches = self._look_up(index, query, few)
            if len(matches) < few:
                return self._sorted(matches, count)
        ids, is_complete = self._scan(query, self._keys, count, count * LONG_SCAN)
        return ids if is_complete else self._look_up_in_order(index, query, count, self._facets)

    def _is_scan_quicker(self, index: TextIndex, query: Query, rows: int) -> bool:
        """Returns whether a scan of so many rows by id takes less time than a lookup.

        Common words that seldom go together have few matches, but many entries in the index.
        """
        return rows * _ENTRIES_FOR_A_SCANNED_ROW <= index.entries_read(query, self._facets)

    def _scan(self, query: Query, keys: Keys, count: int, rows: int) -> tuple[list[int], bool]:
        """Returns the first matches among the first `rows`, and whether that answer is final."""
        own = self._keys_in_use(query, keys)
        end = self._row_after(rows, own, self._conditions.get(keys[0], []))
        # The bound comes first, since of two on one column SQLite seeks by the first.
        bound = [self._before(own, end)] if end else []
        ids = self._ids(self._matching_in_order(query, keys, *bound).limit(count))
        return ids, len(ids) == count or not end

    def _row_after(self, rows: int, keys: Keys, conditions: Conditions) -> Sequence[Any] | None:
        """Returns the keys of the row after the first `rows`, or None if there are no more."""
        in_order = _descending(select(*keys).where(*conditions), keys)
        return self._connection.execute(in_order.offset(rows).limit(1)).first()

    def _before(self, keys: Keys, end: Sequence[Any]) -> Any:
        """Returns the condition that a row comes before the keys `end`, in descending order."""
        if len(keys) == 1:
            return keys[0] > end[0]
        if uses_postings(self._connection):  # MySQL and SQL Server cannot seek by a row value
            return (keys[0] >= end[0]) & ((keys[0] > end[0]) | (keys[1] > end[1]))
        return tuple_(*keys) > tuple(end)

    def _keys_in_use(self, query: Query, keys: Keys) -> Keys:
        """Returns the keys to sort by. To sort by id, the table of words needs no join."""
        return [self._subject.words_id] if query.has_terms and len(keys) == 1 else keys

    def _matching(self, query: Query, keys: Keys, *bound: ColumnElement[bool]) -> Select[Any]:
        """Returns a statement that selects the matching ids without the text index."""
        if self._keys_in_use(query, keys) is not keys:
            return select(self._subject.words_id).where(*bound, *self._checks(query))
        words = self._matcher.on_subject(query)
        return select(self._subject.id).where(*bound, *self._filters, *words)

    def _matching_in_order(
        self, query: Query, keys: Keys, *bound: ColumnElement[bool]
    ) -> Select[Any]:
        return _descending(self._matching(query, keys, *bound), self._keys_in_use(query, keys))

    def _checks(self, query: Query) -> Conditions:
        """Returns all conditions of a match, for a statement that reads the table of words."""
        checks = self._matcher.on_words(query)
        if self._filters:
            checks.append(has_row(self._subject.id, self._subject.words_id, self._filters))
        return checks

    def _found_by_index(
        self, index: TextIndex, query: Query, facets: Sequence[Group]
    ) -> Select[Any]:
        """Returns a statement that selects the matching ids by the text index."""
        rows, untested = index.candidates(query, facets)
        return rows.where(*self._checks(untested))

    def _look_up(self, index: TextIndex, query: Query, most: int) -> list[int]:
        """Returns up to `most` matches from the text index, in any order."""
        if self._filters or (matches := index.matches(query)) is None:
            matches = self._found_by_index(index, query, self._facets)
        return self._ids((matches.distinct() if index.has_repeats else matches).limit(most))

    def _look_up_in_order(
        self, index: TextIndex, query: Query, count: int, facets: Sequence[Group]
    ) -> list[int]:
        """Returns the first `count` matches from the text index, sorted by the keys."""
        subject = self._subject
        matches = self._found_by_index(index, query, facets)
        keys = [
            *(value_in_row(key, subject.id, subject.words_id) for key in self._keys[:-1]),
            index.id,
        ]
        labelled = [key.label(f"key_{at}") for at, key in enumerate(keys)]
        matches = _descending(matches.add_columns(*labelled), labelled)
        return self._ids((matches.distinct() if index.has_repeats else matches).limit(count))

    def _sorted(self, ids: list[int], count: int, *, ranked: bool = False) -> list[int]:
        """Returns the first `count` ids by the keys, and with `ranked` by relevance first."""
        if len(ids) < 2 or (len(self._keys) == 1 and not ranked):
            return sorted(set(ids), reverse=True)[:count]
        rows = select(self._subject.id).where(among(self._subject.id, ids))
        if ranked:
            rows = rows.order_by(self._matcher.rank(self._query))
        return self._ids(_descending(rows, self._keys).limit(count))

    def _ids(self, statement: Select[Any]) -> list[int]:
        return list(self._connection.scalars(statement).all())


def _descending(statement: Select[Any], keys: Sequence[ColumnElement[Any]]) -> Select[Any]:
    return statement.order_by(*(key.desc() for key in keys))
