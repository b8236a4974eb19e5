"""Lets each item that work finds into its job once, and only up to the job's caps.

The ledger is the record of what has been let in. A Bloom filter in each process stands in front of
it, so that a repeated link costs no query. A false positive costs that link, in that process.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from sqlalchemy import Connection, insert, select

from infoant.ledger.progress import Progress
from infoant.ledger.tables import admitted
from infoant.util.bloom import BloomFilter
from infoant.work import NewItem

FILTER_CAPACITY = 250_000  # 100,000 pages, as many torrents, and the addresses that redirect
FILTER_ERROR_RATE = 1e-6

_JOBS_WITH_FILTERS = 32  # a job whose filter is dropped only costs more queries
_KEYS_PER_QUERY = 5000


class Filters:
    def __init__(self) -> None:
        self._of = lru_cache(_JOBS_WITH_FILTERS)(
            lambda _: BloomFilter(FILTER_CAPACITY, FILTER_ERROR_RATE)
        )

    def repeats(self, job_id: int, items: Iterable[NewItem]) -> set[bytes]:
        keys = {item.key for item in items if item.key}
        return set(filter(self._of(job_id).__contains__, keys)) if keys else set()

    def remember(self, job_id: int, keys: Iterable[bytes]) -> None:
        """Only for keys that are committed, or a crash would lose their items."""
        for key in keys:
            self._of(job_id).add(key)


def admit(
    connection: Connection,
    job_id: int,
    items: Sequence[NewItem],
    progress: Progress,
    caps: Mapping[str, int],
) -> tuple[list[NewItem], set[bytes]]:
    """The items to add, and those of all their keys that the ledger now has."""
    counts = {"pages": progress.pages_total, "torrents": progress.total}

    def cap_of(item: NewItem) -> tuple[str, str]:
        kind = "pages" if item.page else "torrents"
        return kind, f"{caps[kind]:,} {kind}"

    accepted = [item for item in items if not item.key]
    # A redirect's target comes first, since it takes the place that the redirect gave up.
    keyed = sorted((item for item in items if item.key), key=lambda item: item.next_level)
    if progress.caps_met:
        keyed = [
            item for item in keyed if not (item.next_level and cap_of(item)[1] in progress.caps_met)
        ]
    known = _known(connection, job_id, list({item.key for item in keyed if item.key}))
    for item in keyed:
        if item.key and item.key not in known:
            kind, cap = cap_of(item)
            if counts[kind] < caps[kind]:
                counts[kind] += 1
                known.add(item.key)
                accepted.append(item)
            elif cap not in progress.caps_met:
                progress.caps_met.append(cap)
    if rows := [{"job_id": job_id, "key": item.key} for item in accepted if item.key]:
        connection.execute(insert(admitted), rows)
    return accepted, known


def _known(connection: Connection, job_id: int, keys: list[bytes]) -> set[bytes]:
    query = select(admitted.c.key).where(admitted.c.job_id == job_id)
    pieces = (
        keys[start : start + _KEYS_PER_QUERY] for start in range(0, len(keys), _KEYS_PER_QUERY)
    )
    return {
        key
        for piece in pieces
        for key in connection.scalars(query.where(admitted.c.key.in_(piece))).all()
    }
