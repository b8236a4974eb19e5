"""Asks all trackers about a catalogue's torrents, a batch at a time, and stores the counts."""

import time
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any, Protocol
from urllib.parse import urlsplit

from infoant.catalogue.catalogue import Catalogue
from infoant.core import events
from infoant.core.errors import InfoantError
from infoant.core.masking.addresses import origin_of
from infoant.core.settings import Settings
from infoant.core.steps import in_background
from infoant.core.timers import timers
from infoant.net.errors import Cancelled, FetchError, TransientError
from infoant.net.fetcher import Fetcher, Requester
from infoant.net.health import HealthPolicy, RemoteHealth
from infoant.torrents.trackers.counts import Counts, due_torrents, write_counts
from infoant.torrents.trackers.http import HttpTracker
from infoant.torrents.trackers.udp import UdpTracker

BATCH = 50  # This many hashes fit one UDP packet, and the request line of any tracker.
ROUND = 5000  # How many torrents one query chooses.


class Tracker(Protocol):
    """A client for one tracker."""

    def scrape(self, hashes: Sequence[str]) -> dict[str, Counts]:
        """Gives counts for each. Raises FetchError."""

    def close(self) -> None: ...


class NoTrackerAnswers(InfoantError):
    """Every tracker has failed, or is resting after a failure."""

    def __init__(self, causes: dict[str, str]) -> None:
        each = "; ".join(f"{name}: {cause}" for name, cause in causes.items())
        super().__init__(f"no tracker answers: {each}")


class Scraper:
    """Scrapes the operator's trackers, with one request at a time for each.

    A tracker that fails rests, for longer each time. `rests` carries that over from an earlier run.
    """

    def __init__(
        self,
        settings: Settings,
        fetcher_for: Callable[[str], Fetcher],
        requester: Requester,
        rests: dict[str, Any] | None = None,
    ) -> None:
        self._trackers: dict[str, Tracker] = {}
        for url in settings.trackers:
            parts = urlsplit(url)
            name = origin_of(url)
            name += f" ({len(self._trackers) + 1})" if name in self._trackers else ""
            self._trackers[name] = (
                UdpTracker(url, timeout=settings.fetch_timeout, retries=settings.retries)
                if parts.scheme == "udp"
                else HttpTracker(url, name, fetcher_for(url), requester)
            )
        policy = HealthPolicy(
            first_rest=timers.tracker_first_rest,
            longest_rest=timers.tracker_longest_rest,
            rests_after_each_failure=True,
            is_stored=True,
        )
        self._health = {name: RemoteHealth(policy) for name in self._trackers}
        for name, rest in (rests or {}).items():
            if name in self._health:
                self._health[name].restore(*rest)
        self._stopped = requester.stopped
        self._gap = 1 / settings.host_rate if settings.host_rate else 0
        self._next_at = 0.0

    @property
    def rests(self) -> dict[str, Any]:
        """The state for the next run: each down tracker's end of rest, its length and its cause."""
        return {
            name: [health.retry_at, health.rest_seconds, health.cause]
            for name, health in self._health.items()
            if health.is_down
        }

    @property
    def faults(self) -> dict[str, str]:
        """The cause for each tracker that is down."""
        return {name: health.cause for name, health in self._health.items() if health.is_down}

    def scrape(self, catalogue: Catalogue, before: datetime, most: int) -> Iterator[list[Counts]]:
        """Counts up to `most` of those not counted since `before`, and yields each batch's counts.

        Raises NoTrackerAnswers.
        """
        while most > 0:
            choose = partial(due_torrents, before=before, most=min(most, ROUND))
            due = list(catalogue.read(choose, self._stopped).items())
            if not due:
                return
            most -= len(due)
            for start in range(0, len(due), BATCH):
                batch = dict(due[start : start + BATCH])
                counts = self._ask_all(list(batch.values()))
                by_id = {each: counts[infohash] for each, infohash in batch.items()}
                catalogue.write(partial(write_counts, by_id=by_id), self._stopped)
                yield list(by_id.values())

    def close(self) -> None:
        for tracker in self._trackers.values():
            tracker.close()

    def _ask_all(self, hashes: list[str]) -> dict[str, Counts]:
        """Asks the trackers that are not resting, and returns each torrent's largest counts.

        They are not added up, since most peers announce to several trackers.
        """
        if self._stopped.wait(max(self._next_at - time.monotonic(), 0)):
            raise Cancelled
        self._next_at = time.monotonic() + self._gap
        asked = {
            name: in_background(partial(tracker.scrape, hashes), "scraping")
            for name, tracker in self._trackers.items()
            if not self._health[name].is_resting
        }
        answers = []
        for name, answer in asked.items():
            try:
                answers.append(answer.result())
                self._health[name].succeeded()
            except FetchError as fault:
                self._note_fault(name, fault)
        if not answers:
            raise NoTrackerAnswers(self.faults)
        return {
            each: Counts(*map(max, Counts(), *(answer[each] for answer in answers)))
            for each in hashes
        }

    def _note_fault(self, name: str, fault: FetchError) -> None:
        health = self._health[name]
        retry_after = fault.retry_after if isinstance(fault, TransientError) else 0
        health.failed(str(fault), retry_after=retry_after)
        events.tracker_failed(tracker=name, cause=fault, restSeconds=round(health.rest_seconds))
