"""Runs a long computation on many values one stage at a time, which takes less CPU.

Reading a torrent goes through more code than a processor's caches hold. One stage of it fits, so
each stage is run on all the values before the next begins.
"""

from collections.abc import Generator, Iterable
from typing import TypeVar

from infoant.core.priority import priority

T = TypeVar("T")

_RUNS_BETWEEN_PAUSES = 16

# A function that ends each stage with a bare `yield`, and returns a T. A call does nothing until it
# is given to `run_together`, `run_alone` or another staged function's `yield from`.
Staged = Generator[None, None, T]


def run_together(runs: Iterable[Staged[T]]) -> list[T]:
    """Runs the first stage of each, then the second of each, and so on. Returns their results."""
    results: dict[int, T] = {}
    unfinished = list(enumerate(runs))
    while unfinished:
        running, unfinished = unfinished, []
        for entry in running:
            at, run = entry
            if not at % _RUNS_BETWEEN_PAUSES:
                priority.give_way()
            try:
                next(run)
            except StopIteration as end:
                results[at] = end.value
            else:
                unfinished.append(entry)
    return [results[at] for at in range(len(results))]


def run_alone(run: Staged[T]) -> T:
    """Runs all the stages for one value, and returns the result."""
    try:
        while True:
            next(run)
    except StopIteration as end:
        result: T = end.value
        return result
