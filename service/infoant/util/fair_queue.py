"""A queue in which jobs take turns."""

from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


class FairQueue(Generic[T]):
    """First in, first out for each owner; one value from each owner in turn. Not thread-safe."""

    def __init__(self) -> None:
        self._queues: dict[Hashable, deque[T]] = {}

    def __len__(self) -> int:
        """The number of owners."""
        return len(self._queues)

    def push(self, owner: Hashable, value: T) -> None:
        self._queues.setdefault(owner, deque()).append(value)

    def pop(self, skipping: Container[Hashable] = ()) -> T | None:
        for owner in self._queues:
            if owner not in skipping:
                break
        else:
            return None
        queue = self._queues.pop(owner)
        value = queue.popleft()
        if queue:
            self._queues[owner] = queue
        return value

    def owners(self) -> Iterable[Hashable]:
        return self._queues.keys()

    def remove(self, condition: Callable[[T], bool]) -> list[T]:
        """Takes out the values that meet the condition, and returns them."""
        kept, removed = FairQueue[T](), []
        for owner, queue in self._queues.items():
            for value in queue:
                if condition(value):
                    removed.append(value)
                else:
                    kept.push(owner, value)
        self._queues = kept._queues
        return removed

    def count(self, owner: Hashable) -> int:
        return len(self._queues.get(owner, ()))

    def discard(self, owner: Hashable) -> None:
        self._queues.pop(owner, None)
