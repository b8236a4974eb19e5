"""How long to wait before trying again."""

import random


def backoff(failures: int, *, first: float, longest: float) -> float:
    """Doubles with each failure. Jitter keeps those who failed together from retrying together."""
    return min(first * 2.0 ** min(failures - 1, 32), longest) * random.uniform(1, 1.25)
