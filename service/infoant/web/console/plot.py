"""Lays out the plot of outcomes over time, as bars in a box of 100 by 100."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from infoant.jobs.ledger.history import History
from infoant.jobs.ledger.outcomes import FAULTS


class Period(NamedTuple):
    """A span of time that the plot can show, as a number of bars of equal length."""

    name: str
    bars: int
    step: int  # seconds

    @property
    def start(self) -> int:
        return (int(time.time()) // self.step - self.bars + 1) * self.step


PERIODS = {
    "10m": Period("10 minutes", 60, 10),
    "hour": Period("Hour", 60, 60),
    "day": Period("Day", 48, 1800),
}


class Bar(NamedTuple):
    """The items that ended in one step. `moment` is the Unix time at which it starts."""

    number: int
    moment: int
    done: int
    failed: int


@dataclass(frozen=True)
class Plot:
    """The bars of one period."""

    period: Period
    bars: list[Bar]  # only those with a height

    @classmethod
    def of(cls, history: History, period: Period) -> "Plot":
        start = period.start
        bars = []
        for number, counts in sorted(history.outcomes(start, period.step).items()):
            failed = _failed(counts)
            bars.append(Bar(number, start + number * period.step, counts.total() - failed, failed))
        return cls(period, bars)

    @property
    def top(self) -> int:
        """The top of the axis: a round number whose half is whole."""
        highest = max((bar.done + bar.failed for bar in self.bars), default=0)
        rounds: Iterator[int] = (
            digit * 10**power for power in count() for digit in (2, 4, 6, 8, 10)
        )
        return next(each for each in rounds if each >= highest)


def _failed(counts: Counter[str]) -> int:
    return sum(counts[outcome] for outcome in FAULTS)
