"""Rows at even steps through a table of words, which show how common a word is."""

from collections.abc import Sequence
from functools import cached_property
from math import ceil, sqrt
from typing import NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import Connection, Engine, func, select

from infoant.search.matching import Conditions, Subject, among
from infoant.search.query import Query
from infoant.search.terms import Group, needle

SIZE = 800

_RARE = 2  # sampled rows
_LONGEST_STEP_FOR_RARE = 2000  # With a longer one, those few may stand for very many.
_MARGIN = 10  # A table with fewer rows than this many times the number is counted, not sampled.


class _Rows(NamedTuple):
    """The sampled rows, whose ids are the multiples of `step`."""

    step: int
    names: dict[int, bytes]  # by id, and in UTF-8, which is quicker to search
    all_words: dict[int, bytes]


# The samples of each engine, by table. One is kept until its step changes, so it may be stale.
_kept: WeakKeyDictionary[Engine, dict[str, _Rows]] = WeakKeyDictionary()


class Sample:
    """An evenly spaced sample of a table of words, for estimating how many rows match."""

    def __init__(self, connection: Connection, subject: Subject) -> None:
        self._connection = connection
        self._id = subject.words_id
        self._found: dict[tuple[Group, bool], set[int]] = {}
        self.step = (connection.scalar(select(func.max(self._id))) or 0) // SIZE + 1

    def having(self, group: Group, *, in_name: bool = False) -> set[int]:
        """Returns the ids of the sampled rows that had a term of the group when they were read."""
        key = tuple(group), in_name
        if key not in self._found:
            texts = (self._rows.names if in_name else self._rows.all_words).items()
            needles = [needle(term).encode() for term in group]
            self._found[key] = {at for each in needles for at, text in texts if each in text}
        return self._found[key]

    def is_rare(self, query: Query, facets: Sequence[Group]) -> bool:
        """Returns whether so few rows have the terms and facets that a lookup beats a scan."""
        if self.step > _LONGEST_STEP_FOR_RARE:
            return False
        wanted = (self.having(group, in_name=query.in_name) for group in query.wanted)
        return len(set.intersection(*wanted, *map(self.having, facets))) <= _RARE

    def is_surely_over(self, number: int, query: Query, checks: Conditions) -> bool:
        """Returns whether the sample shows that more than `number` rows meet `checks`."""
        if SIZE * self.step < number * _MARGIN:
            return False
        ids = self._rows.all_words.keys() - self.having(query.unwanted)
        ids = ids.intersection(*map(self.having, query.wanted))
        # Only `number` rows would give so many hits less often than once in a million times.
        expected = number / self.step
        least = ceil(expected + 5 * sqrt(expected) + 5)
        if len(ids) < least:
            return False
        passing = select(self._id).where(among(self._id, ids), *checks).limit(least)
        return len(self._connection.execute(passing).all()) == least

    @cached_property
    def _rows(self) -> _Rows:
        kept = _kept.setdefault(self._connection.engine, {})
        table = self._id.table
        rows = kept.get(table.name)
        if not rows or rows.step != self.step:
            rows = kept[table.name] = self._read()
        return rows

    def _read(self) -> _Rows:
        ids = range(self.step, self.step * (SIZE + 1), self.step)
        query = select(self._id, *self._id.table.c["name_words", "all_words"])
        rows = _Rows(self.step, {}, {})
        for at, name, words in self._connection.execute(query.where(among(self._id, ids))):
            rows.names[at] = name.encode()
            rows.all_words[at] = words.encode()
        return rows
