"""Submits a watch's jobs, no faster than they are done."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from infoant.api.hashes import crawl_items, crawl_options
from infoant.api.service import Call, JobService, new_session_id
from infoant.catalogue.target import Target
from infoant.core.errors import QueueFull
from infoant.jobs.ledger.jobs import Submission
from infoant.jobs.work import JobOptions, NewItem
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.torrents.payloads import payloads_of
from infoant.watches.scheduler import Run

_BATCH = 10_000
_OPEN_ITEMS = 20_000
_PAUSE_SECONDS = 0.1


class Feeder:
    def __init__(self, service: JobService, master: str, target: Target, max_queue: int) -> None:
        self.call = Call(service, master)
        self.target = target
        self.batch_size = max(min(_BATCH, max_queue // 4), 1)
        self._room = max_queue // 2  # the rest of the queue is left to masters

    def check_database(self) -> None:
        self.call.service.catalogues.check(self.target)

    def submit_hashes(self, run: Run, sightings: Sequence[Sighting], **changes: object) -> None:
        payloads = payloads_of(sightings, self.call.service.countries)
        options = crawl_options(payloads, keep_trying=True)
        self.submit(run, crawl_items(payloads, payloads), options, new_session_id(), **changes)

    def submit(
        self, run: Run, items: list[NewItem], options: JobOptions, session: int, **changes: object
    ) -> None:
        """The job commits together with `changes` to the run, or not at all."""
        job = Submission(self.call.master, session, items, self.target, 0, "", options)
        also = partial(run.save_with_job, changes)
        while True:
            if self._has_room(len(items)):
                with suppress(QueueFull):
                    return self.call.accept(job, also)
            run.pause(_PAUSE_SECONDS)

    def _has_room(self, items: int) -> bool:
        ledger = self.call.service.ledger
        if not (ours := ledger.open_items(self.call.master)):
            return True  # or masters with a long queue would shut the watch out
        return ours + items <= _OPEN_ITEMS and ledger.open_items() + items <= self._room
