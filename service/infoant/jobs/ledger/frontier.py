"""Admits each item that work finds into its job only once, and only up to its kind's cap.

The ledger records which keys a job has taken, and it alone decides. Each process keeps the latest
keys in a dict, which is so fast that work asks it about every link. It keeps all of them in a Bloom
filter, which picks the likely repeats. Those are looked up before the job is locked.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache

from sqlalchemy import Connection, insert, select

from infoant.core.bloom import BloomFilter
from infoant.jobs.ledger.progress import LINKS_LEFT_OUT, MOST_LEFT_OUT, Progress
from infoant.jobs.ledger.tables import admitted
from infoant.jobs.work import Cap, Count, JobOptions, NewItem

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

    def repeats(
        self, job_id: int, items: Iterable[NewItem], confirm: Callable[[list[bytes]], set[bytes]]
    ) -> set[bytes]:
        """The keys of those items that the job is known to have.

        The filter may take a new key for a repeat, so `confirm` asks the ledger about its answers.
        """
        keys = {item.key for item in items if item.key}
        repeats = set(filter(self.has_taken(job_id), keys))
        others = keys - repeats
        likely = list(filter(self._filter_of(job_id).__contains__, others)) if others else []
        confirmed = confirm(likely) if likely else set()
        self._keep_recent(job_id, confirmed)
        return repeats | confirmed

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
        """Returns the items to add, and the keys that the job now has. It counts the others."""
        accepted = [item for item in items if not item.key]
        # A redirect's target comes first, since it takes the place of the item that redirected.
        keyed = sorted((item for item in items if item.key), key=lambda item: item.next_level)
        known = taken_among(connection, job_id, list({item.key for item in keyed if item.key}))
        caps = {lane: self._cap(lane, options) for lane in {item.lane for item in keyed}}
        totals = {True: progress.pages_total, False: progress.total}  # by `item.page`
        left_out: dict[bytes, Count] = {}
        for item in keyed:
            cap = caps[item.lane]
            if not item.key or item.key in known:
                continue
            if item.left_out:
                left_out.setdefault(item.key, item.left_out)
            elif totals[item.page] < cap.most or not item.is_capped:
                totals[item.page] += 1
                known.add(item.key)
                accepted.append(item)
            else:
                left_out[item.key] = Count.BEYOND_CAP
                progress.meet_cap(cap, is_ceiling=cap == self._caps.get(item.lane, Cap()))
        _insert_keys(connection, job_id, [item.key for item in accepted if item.key])
        causes = {left_out_key(key): cause for key, cause in left_out.items() if key not in known}
        if sum(progress.others[each] for each in LINKS_LEFT_OUT) >= MOST_LEFT_OUT:
            return accepted, known
        progress.others.update(map(causes.__getitem__, mark_taken(connection, job_id, causes)))
        return accepted, known | causes.keys()

    def _keep_recent(self, job_id: int, keys: set[bytes]) -> None:
        if len(self._recent) + len(keys) > _RECENT_KEYS:
            self._recent.clear()
        self._recent.update(dict.fromkeys(keys, job_id))

    def _cap(self, lane: str, options: JobOptions) -> Cap:
        noun, most = self._caps.get(lane, Cap())
        return Cap(noun, min(most, options.get("caps", {}).get(noun, most)))


def left_out_key(key: bytes) -> bytes:
    """The key by which a job knows that it has counted an item as left out."""
    return b"-" + key


def mark_taken(connection: Connection, job_id: int, keys: Collection[bytes]) -> set[bytes]:
    """Records keys for the job, and returns those that it did not have."""
    new = set(keys) - taken_among(connection, job_id, list(keys))
    _insert_keys(connection, job_id, new)
    return new


def _insert_keys(connection: Connection, job_id: int, keys: Collection[bytes]) -> None:
    for piece in _pieces(keys):
        connection.execute(insert(admitted), [{"job_id": job_id, "key": key} for key in piece])


def _pieces(keys: Collection[bytes]) -> Iterator[list[bytes]]:
    """Yields the keys in their index's order, as many at a time as suit one statement."""
    in_order = sorted(keys)
    for start in range(0, len(in_order), _KEYS_PER_QUERY):
        yield in_order[start : start + _KEYS_PER_QUERY]


def taken_among(connection: Connection, job_id: int, keys: list[bytes]) -> set[bytes]:
    """Those of the keys that the job has."""
    query = select(admitted.c.key).where(admitted.c.job_id == job_id)
    known = set[bytes]()
    for piece in _pieces(keys):
        known.update(connection.scalars(query.where(admitted.c.key.in_(piece))).all())
    return known
