"""Rows at even steps through a table of words, which show how common a word is."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, literal_column, select

from infoant.search.matching import Subject

SIZE = 400

# With both of these, the chance of a wrong "surely" is below one in a million.
_LEAST_HITS, _MARGIN = 10, 10


class Sample:
    def __init__(self, connection: Connection, subject: Subject) -> None:
        self._connection = connection
        last_id = connection.scalar(select(func.max(subject.words_id))) or 0
        self._step = last_id // SIZE + 1
        ids = ",".join(map(str, range(self._step, self._step * (SIZE + 1), self._step)))
        self._rows = subject.words_id.bool_op("IN")(literal_column(f"({ids})"))

    def count(self, *conditions: ColumnElement[bool]) -> int:
        """Of its rows, those that meet them all."""
        query = select(func.count()).where(self._rows, *conditions)
        return self._connection.execute(query).scalar_one()

    def count_each(self, conditions: Sequence[ColumnElement[bool]]) -> Sequence[Any]:
        counts = (func.count(case((each, 1))) for each in conditions)
        return self._connection.execute(select(*counts).where(self._rows)).one()

    def is_surely_over(self, number: int, *conditions: ColumnElement[bool]) -> bool:
        """Whether more rows than that, in the whole table, meet them."""
        if SIZE * self._step < number * _MARGIN:
            return False
        hits = self.count(*conditions)
        return hits >= _LEAST_HITS and hits * self._step >= number * _MARGIN
