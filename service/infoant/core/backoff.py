"""How long to wait before trying again."""

import random


def backoff(failures: int, *, first: float, longest: float) -> float:
    """Doubles with each failure. Jitter keeps those who failed together from retrying together."""
    return doubling(failures, first=first, longest=longest) * random.uniform(1, 1.25)


def doubling(failures: int, *, first: float, longest: float) -> float:
    """Returns `first` seconds after one failure, doubled for each further one, up to `longest`."""
    return min(first * 2.0 ** min(failures - 1, 32), longest)
