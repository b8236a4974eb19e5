"""Rows at even steps through a table of words, which show how common a word is."""

from collections.abc import Collection
from functools import cached_property

from sqlalchemy import Connection, func, literal_column, select

from infoant.search.matching import Conditions, Subject, among
from infoant.search.query import Query
from infoant.search.terms import Group, needle

SIZE = 400

# With both of these, the chance of a wrong "surely" is below one in a million.
_LEAST_HITS, _MARGIN = 10, 10


class Sample:
    def __init__(self, connection: Connection, subject: Subject) -> None:
        self._connection, self._subject = connection, subject
        last_id = connection.scalar(select(func.max(subject.words_id))) or 0
        self._step = last_id // SIZE + 1

    def having(self, group: Group, *, in_name: bool = False) -> set[int]:
        """The ids of its rows that have a term of the group."""
        texts = [(at, name if in_name else words) for at, name, words in self._rows]
        return {at for each in map(needle, group) for at, text in texts if each in text}

    def is_surely_over(self, number: int, query: Query, filters: Conditions) -> bool:
        """Whether more rows than that match, in the whole table."""
        if SIZE * self._step < number * _MARGIN:
            return False
        ids = {row[0] for row in self._rows} - self.having(query.unwanted)
        ids = ids.intersection(*map(self.having, query.wanted))
        least = max(_LEAST_HITS, number * _MARGIN / self._step)
        return len(ids) >= least and (not filters or self._passing(ids, filters) >= least)

    def _passing(self, ids: Collection[int], filters: Conditions) -> int:
        query = select(func.count()).where(among(self._subject.id, ids), *filters)
        return self._connection.execute(query).scalar_one()

    @cached_property
    def _rows(self) -> list[tuple[int, str, str]]:
        key = self._subject.words_id
        ids = ",".join(map(str, range(self._step, self._step * (SIZE + 1), self._step)))
        query = select(key, *key.table.c["name_words", "all_words"])
        rows = self._connection.execute(query.where(key.bool_op("IN")(literal_column(f"({ids})"))))
        return [(row[0], row[1], row[2]) for row in rows]
