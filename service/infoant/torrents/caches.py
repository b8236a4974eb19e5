"""Asks the torrent caches for a hash, in order, until one gives the right bytes."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from infoant import events
from infoant.addresses import http_parts
from infoant.fetch.errors import Miss, PassingFault, Withdrawn
from infoant.fetch.fetcher import Document, Fetcher, host_of
from infoant.fetch.health import Health
from infoant.fetch.meter import Answer, Meter
from infoant.fetch.retries import Tries
from infoant.torrents.envelope import MAX_TORRENT_BYTES, Envelope, NotATorrent, open_envelope
from infoant.work import Item, Job, Later, Outcome, Result

OUTAGE_PATIENCE_SECONDS = 300

# While another cache is up, a resting one is waited for only this long into its outage.
_BLIP_SECONDS = 8
_LOOK_AGAIN_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Verified:
    envelope: Envelope
    source: str


class Cache:
    def __init__(self, template: str) -> None:
        self._template = template
        self.name = host_of(urlsplit(template))
        self.health = Health(self.name)

    def url(self, infohash: str) -> str:
        short = infohash[:40]
        upper = short.upper()
        return self._template.format(HASH=upper, hash=short, HEAD=upper[:2], TAIL=upper[-2:])


@dataclass(slots=True)
class _Inquiry:
    """How one item stands with one cache."""

    cache: Cache
    tries: Tries
    retry_at: float = 0
    closed: bool = False
    missed: bool = False
    reason: str = "resting after repeated faults"


class Caches:
    def __init__(
        self,
        templates: Sequence[str],
        fetcher: Fetcher,
        meter: Meter,
        *,
        retries: int,
        has_fallback: bool = False,
    ) -> None:
        """With a fallback, such as peers, items do not wait long for caches that are all down."""
        self._caches = [Cache(template) for template in templates]
        self._fetcher = fetcher
        self._meter = meter
        self._retries = retries
        self._has_fallback = has_fallback

    @property
    def are_all_resting(self) -> bool:
        return bool(self._caches) and not any(each.health.available for each in self._caches)

    def find(self, item: Item, job: Job) -> Verified | Later | Result:
        """One pass over the caches. A faulty one is left for a later pass, not waited for."""
        if item.notes is None:
            item.notes = [_Inquiry(cache, Tries(self._retries)) for cache in self._caches]
        inquiries: list[_Inquiry] = item.notes
        for inquiry in inquiries:
            if verified := self._inquire(inquiry, item.text, job):
                return verified

        now = time.time()
        if waits := [each.retry_at - now for each in inquiries if self._worth_waiting(each, job)]:
            return Later(min(waits) if min(waits) > 0 else _LOOK_AGAIN_SECONDS)
        reason = "; ".join(f"{each.cache.name}: {each.reason}" for each in inquiries)
        if all(each.missed for each in inquiries):
            return Result(item, Outcome.NOT_FOUND, reason or "no cache is set in INFOANT_CACHES")
        return Result(item, Outcome.NETWORK_ERROR, reason)

    def _inquire(self, inquiry: _Inquiry, infohash: str, job: Job) -> Verified | None:
        cache, health = inquiry.cache, inquiry.cache.health
        if inquiry.closed or health.paused or time.time() < inquiry.retry_at:
            return None
        # A resting cache is still asked by the few items that it failed, and by one probe.
        insists = inquiry.tries.faults > 0 or (not health.available and health.take_probe())
        if not (insists or health.available):
            return None
        try:
            document = self._fetcher.get(
                cache.url(infohash),
                limit=MAX_TORRENT_BYTES,
                job=job.uuid,
                follows=_unless_home,
                withdrawn=job.stopped.is_set,
                unwanted=lambda: (
                    job.stopped.is_set() or health.paused or not (insists or health.available)
                ),
            )
            envelope = _verify(document, infohash)
        except Withdrawn:
            return None
        except PassingFault as fault:
            self._note_fault(inquiry, infohash, fault)
            return None
        except Miss as miss:
            health.answered()
            self._meter.note(cache.name, Answer.MISSED)
            inquiry.closed, inquiry.missed, inquiry.reason = True, True, str(miss)
            events.cache_missed(infohash=infohash, cache=cache.name, cause=miss)
            return None
        health.answered()
        self._meter.note(cache.name, Answer.FOUND)
        events.fetch_succeeded(infohash=infohash, cache=cache.name, bytes=len(document.body))
        return Verified(envelope, cache.name)

    def _note_fault(self, inquiry: _Inquiry, infohash: str, fault: PassingFault) -> None:
        health = inquiry.cache.health
        first_try = not inquiry.tries.faults
        pause = inquiry.tries.after(fault, infohash=infohash, cache=inquiry.cache.name)
        health.failed(fault, first_try=first_try)
        self._meter.note(inquiry.cache.name, Answer.FAULT, str(fault), resting=not health.available)
        inquiry.reason, inquiry.closed = str(fault), pause is None
        inquiry.retry_at = max(time.time() + (pause or 0), health.rests_until)

    def _worth_waiting(self, inquiry: _Inquiry, job: Job) -> bool:
        if inquiry.closed:
            return False
        health = inquiry.cache.health
        down_since = health.down_since
        if health.paused_until > time.time() + OUTAGE_PATIENCE_SECONDS:
            inquiry.reason = "asks for a long pause (Retry-After)"
            return False
        if down_since is None:
            return True
        outages = [cache.health.down_since for cache in self._caches]
        if (None in outages or self._has_fallback) and not health.paused:
            return time.time() < down_since + _BLIP_SECONDS
        began = max(job.accepted_at, *filter(None, outages), down_since)
        return inquiry.tries.faults > 0 or time.time() < began + OUTAGE_PATIENCE_SECONDS


def _unless_home(url: str) -> bool:
    if (parts := http_parts(url)) and parts.path in ("", "/") and not parts.query:
        raise Miss("redirects to a home page")
    return True


def _verify(document: Document, infohash: str) -> Envelope:
    try:
        envelope = open_envelope(document.body)
    except NotATorrent as error:
        if document.body.startswith(b"d") and not document.is_surely_whole:
            raise PassingFault(f"the answer is {error}") from None
        raise Miss(f"the answer is {error}") from None
    if not envelope.matches(infohash):
        raise Miss("the answer is a different torrent")
    return envelope
