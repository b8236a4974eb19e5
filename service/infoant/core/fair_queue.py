"""A queue in which jobs take turns."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Groups = tuple[Hashable, ...]  # that an owner belongs to, the widest first
_Turns = dict[Hashable, Any]  # a group gives the turns within it; an owner gives None

# As a widest group, it comes after all others, but for one turn in so many: it must not starve.
BACKGROUND = object()
_BACKGROUND_EVERY = 16


class FairQueue(Generic[T]):
    """A queue that is shared fairly among owners.

    First in, first out for each owner. Groups take turns, and within each its owners do.

    It is not thread-safe.
    """

    def __init__(self) -> None:
        self._queues: dict[Hashable, deque[T]] = {}
        self._paths: dict[Hashable, Groups] = {}
        self._turns: _Turns = {}
        self._passed_over = 0  # turns since the background's last

    def __len__(self) -> int:
        """The number of owners."""
        return len(self._queues)

    def push(self, owner: Hashable, value: T, groups: Groups = ()) -> None:
        if owner not in self._queues:
            self._queues[owner], self._paths[owner], turns = deque(), (*groups, owner), self._turns
            for group in groups:
                turns = turns.setdefault(group, {})
            turns[owner] = None
        self._queues[owner].append(value)

    def has_next(self, skips: Callable[[Any], bool]) -> bool:
        return not all(map(skips, self._queues))

    def pop(self, skips: Callable[[Any], bool] = lambda _: False) -> T | None:
        """The value whose turn it is, among the owners that it does not skip."""
        if len(self._queues) == 1:  # Most often one job runs alone, and no turns need keeping.
            [(owner, queue)] = self._queues.items()
            if len(queue) > 1:
                return None if skips(owner) else queue.popleft()
        found = self._next_owner(skips) if self._queues else []
        if not found:
            return None
        [owner] = found
        value = self._queues[owner].popleft()
        self._end_turn(owner)
        return value

    def remove(self, condition: Callable[[T], bool]) -> list[T]:
        """Takes out the values that meet the condition, and returns them."""
        removed = {
            owner: found
            for owner, queue in self._queues.items()
            if (found := list(filter(condition, queue)))
        }
        for owner, values in removed.items():
            gone = set(map(id, values))
            self._queues[owner] = deque(
                each for each in self._queues[owner] if id(each) not in gone
            )
            if not self._queues[owner]:
                self._end_turn(owner)
        return [value for values in removed.values() for value in values]

    def count(self, owner: Hashable) -> int:
        return len(self._queues.get(owner, ()))

    def discard(self, owner: Hashable) -> None:
        if owner in self._queues:
            self._queues[owner].clear()
            self._end_turn(owner)

    def _next_owner(self, skips: Callable[[Any], bool]) -> list[Hashable]:
        background = self._turns.pop(BACKGROUND, None)
        if not background:
            return _first_owner(self._turns, skips)
        self._turns[BACKGROUND] = background  # at the back
        is_due = self._passed_over >= _BACKGROUND_EVERY - 1
        found = (is_due and _first_owner(background, skips)) or _first_owner(self._turns, skips)
        for owner in found:
            self._passed_over = 0 if self._paths[owner][0] is BACKGROUND else self._passed_over + 1
        return found

    def _end_turn(self, owner: Hashable) -> None:
        _move_to_back(self._turns, self._paths[owner], stays=bool(self._queues[owner]))
        if not self._queues[owner]:
            del self._queues[owner], self._paths[owner]


def _first_owner(turns: _Turns, skips: Callable[[Any], bool]) -> list[Hashable]:
    """The owner whose turn it is, in a list, since None may be an owner."""
    for key, within in turns.items():
        if within is None:
            if not skips(key):
                return [key]
        elif found := _first_owner(within, skips):
            return found
    return []


def _move_to_back(turns: _Turns, path: Groups, *, stays: bool) -> None:
    within = turns.pop(path[0])
    if within is not None:
        _move_to_back(within, path[1:], stays=stays)
    if within or stays:
        turns[path[0]] = within
