"""Makes jobs of the misses that are due to be tried again."""

from contextlib import suppress
from functools import partial

from infoant.api.hashes import KEEP_TRYING, crawl_items
from infoant.api.service import JobService, new_session_id
from infoant.catalogue.target import Target
from infoant.core import events
from infoant.core.errors import Busy, Superseded
from infoant.jobs.ledger.jobs import Submission
from infoant.jobs.ledger.misses import MAX_MISSES, Due, Misses
from infoant.jobs.ledger.progress import SMALL_JOB_ITEMS
from infoant.jobs.ledger.vault import WrongKey
from infoant.jobs.work import JobOptions
from infoant.torrents.payloads import HashPayload

MASTER = "infoant:retries"  # a token's name cannot hold a colon

_OPTIONS: JobOptions = {**KEEP_TRYING, "is_retry": True, "adds_hits": False}


class Retrier:
    """The periodic step that submits the later tries of misses."""

    def __init__(self, service: JobService, misses: Misses, max_queue: int) -> None:
        self._service = service
        self._misses = misses
        self._size = max(min(SMALL_JOB_ITEMS, max_queue // 10), 1)
        self._room = max_queue // 2

    def __call__(self) -> None:
        dropped = self._misses.trim()
        if dropped:
            events.misses_dropped(misses=dropped, cause=f"more than {MAX_MISSES:,} were waiting")
        for due in self._misses.due(self._size):
            if self._service.ledger.open_items() <= self._room:
                with suppress(Superseded, Busy):
                    self._submit(due)

    def _submit(self, due: Due) -> None:
        """Submits one database's due misses as a job.

        A database that is away costs a try, so that one that is gone keeps nothing waiting.
        """
        try:
            target = self._misses.target_of(due)
        except WrongKey:
            target = Target(**due.database.database)
        payloads = {
            item: HashPayload(seen=(payload or {}).get("seen")) for item, payload in due.items
        }
        job = Submission(
            MASTER, new_session_id(), crawl_items(payloads, payloads), target, 0, "", _OPTIONS
        )
        self._service.ledger.accept(job, also=partial(self._misses.begin_try, due))
        events.misses_retried(sessionId=job.session_id, database=target, hashes=len(payloads))
        self._service.on_change()
