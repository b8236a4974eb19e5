"""Asks all trackers about a catalogue's torrents, a batch at a time, and stores the counts."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from infoant.catalogue.catalogue import Catalogue
from infoant.core import events
from infoant.core.errors import InfoantError
from infoant.core.masking.addresses import origin_of
from infoant.core.settings import Settings
from infoant.core.steps import in_background
from infoant.core.timers import timers
from infoant.net.errors import FetchError, TransientError
from infoant.net.fetcher import Fetcher, Requester
from infoant.net.health import HealthPolicy, RemoteHealth
from infoant.torrents.trackers.batching import BATCH, BatchingTracker
from infoant.torrents.trackers.counts import (
    IMPORTED,
    Counts,
    due_torrents,
    stored_counts,
    write_counts,
)
from infoant.torrents.trackers.http import HttpTracker
from infoant.torrents.trackers.udp import UdpTracker

ROUND = 5000  # How many torrents one query chooses.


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
        self._trackers: dict[str, BatchingTracker] = {}
        gap = 1 / settings.host_rate if settings.host_rate else 0
        for url in settings.trackers:
            parts = urlsplit(url)
            name = origin_of(url)
            name += f" ({len(self._trackers) + 1})" if name in self._trackers else ""
            tracker = (
                UdpTracker(url, timeout=settings.fetch_timeout, retries=settings.retries)
                if parts.scheme == "udp"
                else HttpTracker(url, name, fetcher_for(url), requester)
            )
            self._trackers[name] = BatchingTracker(tracker, gap, requester.stopped)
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

    def scrape(
        self, catalogue: Catalogue, before: datetime, most: int
    ) -> Iterator[list[Counts | None]]:
        """Counts up to `most` of those not counted since `before`, and yields each batch's counts.

        None stands for a torrent that no tracker knows. Raises NoTrackerAnswers.
        """
        while most > 0:
            choose = partial(due_torrents, before=before, most=min(most, ROUND))
            due = list(catalogue.read(choose, self._stopped).items())
            if not due:
                return
            most -= len(due)
            for start in range(0, len(due), BATCH):
                by_id = self._count(catalogue, dict(due[start : start + BATCH]))
                catalogue.write(partial(write_counts, by_id=by_id), self._stopped)
                yield list(by_id.values())

    def close(self) -> None:
        for tracker in self._trackers.values():
            tracker.close()

    def _count(self, catalogue: Catalogue, hashes: dict[int, str]) -> dict[int, Counts | None]:
        """Returns the largest counts of each torrent, by id.

        They are not added up, since most peers announce to several trackers. A stored count stands
        in for the answer of the tracker that gave it, while that one is away.
        """
        stored = catalogue.read(partial(stored_counts, ids=hashes), self._stopped)
        # Those with counts go first. An empty answer would not show that a tracker cuts it short.
        answers = self._ask_all([hashes[each] for each in dict.fromkeys([*stored, *hashes])])
        away = self._trackers.keys() - answers.keys()
        by_id = {}
        for torrent_id, infohash in hashes.items():
            counts = [
                answer[infohash]._replace(tracker=name)
                for name, answer in answers.items()
                if infohash in answer
            ]
            old = stored.get(torrent_id)
            if old and (old.tracker in away or (away and not old.tracker)):
                counts.append(old)
            elif old and old.tracker == IMPORTED and not counts:
                counts = [old]
            by_id[torrent_id] = _largest(counts)
        return by_id

    def _ask_all(self, hashes: list[str]) -> dict[str, dict[str, Counts]]:
        """Asks the trackers that are not resting, and returns the answers by their names."""
        asked = {
            name: in_background(partial(tracker.scrape, hashes), "scraping")
            for name, tracker in self._trackers.items()
            if not self._health[name].is_resting
        }
        answers = {}
        for name, answer in asked.items():
            try:
                answers[name] = answer.result()
                self._health[name].succeeded()
            except FetchError as fault:
                self._note_fault(name, fault)
        if not answers:
            raise NoTrackerAnswers(self.faults)
        return answers

    def _note_fault(self, name: str, fault: FetchError) -> None:
        health = self._health[name]
        retry_after = fault.retry_after if isinstance(fault, TransientError) else 0
        health.failed(str(fault), retry_after=retry_after)
        events.tracker_failed(tracker=name, cause=fault, restSeconds=round(health.rest_seconds))


def _largest(counts: list[Counts]) -> Counts | None:
    if not counts:
        return None
    most_seeded = max(counts, key=lambda each: each.seeders)
    return most_seeded._replace(leechers=max(each.leechers for each in counts))
