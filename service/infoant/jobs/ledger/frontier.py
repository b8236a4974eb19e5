"""Admits each item that work finds into its job only once, and only up to its kind's cap.

The ledger records which keys a job has taken. Each process also keeps them in a Bloom filter, so
that a repeated link costs no query. A false positive makes that process drop one new link.
The latest keys are in a dict too, which is so much faster that work asks it about every link.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

from sqlalchemy import Connection, insert, select

from infoant.core.bloom import BloomFilter
from infoant.jobs.ledger.progress import Progress
from infoant.jobs.ledger.tables import admitted
from infoant.jobs.work import Cap, JobOptions, NewItem

FILTER_CAPACITY = 250_000  # 100,000 pages, as many torrents, and the addresses that redirect
FILTER_ERROR_RATE = 1e-6
_JOBS_WITH_FILTERS = 32  # a job whose filter is dropped only costs more queries
_RECENT_KEYS = 100_000  # of all jobs together; about 10 MB
_KEYS_PER_QUERY = 5000


class Frontier:
    """One process's view of the keys that its jobs have taken."""

    def __init__(self, caps: Mapping[str, Cap] | None = None) -> None:
        """`caps` are by lane."""
        self._caps = caps or {}
        self._filter_of = lru_cache(_JOBS_WITH_FILTERS)(
            lambda _: BloomFilter(FILTER_CAPACITY, FILTER_ERROR_RATE)
        )
        self._recent: dict[bytes, int] = {}  # job ids

    def has_taken(self, job_id: int) -> Callable[[bytes], bool]:
        """Returns a quick test of whether the job has a key. It knows only the latest keys."""
        job_of = self._recent.get
        return lambda key: job_of(key) == job_id

    def repeats(self, job_id: int, items: Iterable[NewItem]) -> set[bytes]:
        """The keys of those items that the Bloom filter has seen in this job."""
        keys = {item.key for item in items if item.key}
        repeats = set(filter(self._filter_of(job_id).__contains__, keys)) if keys else set()
        self._keep_recent(job_id, repeats)
        return repeats

    def remember(self, job_id: int, keys: set[bytes]) -> None:
        """Adds keys to the job's filter.

        Call this only after they are committed, or a rollback would lose their items.
        """
        for key in keys:
            self._filter_of(job_id).add(key)
        self._keep_recent(job_id, keys)

    def admit(
        self,
        connection: Connection,
        job_id: int,
        options: JobOptions,
        items: Sequence[NewItem],
        progress: Progress,
    ) -> tuple[list[NewItem], set[bytes]]:
        """Returns the items to add, and those of the given keys that the job now has."""
        accepted = [item for item in items if not item.key]
        # A redirect's target comes first, since it takes the place of the item that redirected.
        keyed = sorted((item for item in items if item.key), key=lambda item: item.next_level)
        caps = {lane: self._cap(lane, options) for lane in {item.lane for item in keyed}}
        full = {lane for lane, cap in caps.items() if _in_words(cap) in progress.caps_met}
        keyed = [item for item in keyed if not (item.next_level and item.lane in full)]
        known = taken_among(connection, job_id, list({item.key for item in keyed if item.key}))
        counts = {True: progress.pages_total, False: progress.total}  # by `item.page`
        for item in keyed:
            if item.key and item.key not in known:
                if counts[item.page] < caps[item.lane].most:
                    counts[item.page] += 1
                    known.add(item.key)
                    accepted.append(item)
                elif (cap := _in_words(caps[item.lane])) not in progress.caps_met:
                    progress.caps_met.append(cap)
        rows = [{"job_id": job_id, "key": item.key} for item in accepted if item.key]
        if rows:
            connection.execute(insert(admitted), rows)
        return accepted, known

    def _keep_recent(self, job_id: int, keys: set[bytes]) -> None:
        if len(self._recent) + len(keys) > _RECENT_KEYS:
            self._recent.clear()
        self._recent.update(dict.fromkeys(keys, job_id))

    def _cap(self, lane: str, options: JobOptions) -> Cap:
        noun, most = self._caps.get(lane, Cap())
        return Cap(noun, min(most, options.get("caps", {}).get(noun, most)))


def mark_taken(connection: Connection, job_id: int, keys: set[bytes]) -> set[bytes]:
    """Records keys for the job, and returns those that it did not have."""
    new = keys - taken_among(connection, job_id, list(keys))
    if new:
        connection.execute(insert(admitted), [{"job_id": job_id, "key": key} for key in new])
    return new


def _in_words(cap: Cap) -> str:
    return f"{cap.most:,} {cap.noun}"


def taken_among(connection: Connection, job_id: int, keys: list[bytes]) -> set[bytes]:
    """Those of the keys that the job has."""
    query = select(admitted.c.key).where(admitted.c.job_id == job_id)
    known = set[bytes]()
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        piece = keys[start : start + _KEYS_PER_QUERY]
        known.update(connection.scalars(query.where(admitted.c.key.in_(piece))).all())
    return known
