"""Asks the torrent caches for a hash, in order, until one gives the right bytes."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

from infoant.core import events
from infoant.core.masking.addresses import origin_of
from infoant.core.steps import Later, Steps
from infoant.core.timers import timers
from infoant.jobs.work import Job, Outcome, with_last_error
from infoant.net.errors import Cancelled, FetchError, Miss, Throttled, TransientError
from infoant.net.fetcher import Fetcher, host_of
from infoant.net.health import HealthPolicy
from infoant.net.retries import Retries
from infoant.net.stats import Answer, SourceStats
from infoant.torrents.metadata.envelope import MAX_TORRENT_BYTES, Envelope
from infoant.torrents.sources.cache_replies import answer_for, is_refusal, unless_home, verify
from infoant.torrents.sources.protocol import Missed, Offer, Source
from infoant.torrents.sources.refusals import GivingRecord

_LOOK_AGAIN_SECONDS = 0.5
_FAULTS_TO_GO_DOWN = 5
_LONGEST_RETRY_AFTER_SECONDS = 3600


class Cache:
    """One entry of INFOANT_CACHES, and its health."""

    def __init__(self, template: str, name: str, stats: SourceStats) -> None:
        self._template = template
        self.name = name
        self.host = host_of(urlsplit(template))
        self.origin = origin_of(template)
        policy = HealthPolicy(
            failures=_FAULTS_TO_GO_DOWN,
            first_rest=timers.cache_first_rest,
            longest_rest=timers.cache_longest_rest,
        )
        self.health = stats.health_of(name, policy)
        self.giving = GivingRecord()

    def url(self, infohash: str) -> str:
        short = infohash[:40]
        upper = short.upper()
        return self._template.format(HASH=upper, hash=short, HEAD=upper[:2], TAIL=upper[-2:])


def cache_names(templates: Sequence[str]) -> list[str]:
    """Returns a name for each cache: its host, with its place in the list if that is shared.

    The path is never shown, since it may hold a key.
    """
    hosts = [host_of(urlsplit(each)) for each in templates]
    return [f"{host}#{at}" if hosts.count(host) > 1 else host for at, host in enumerate(hosts, 1)]


@dataclass(slots=True)
class _CacheState:
    """What one item has got from one cache so far."""

    cache: Cache
    retries: Retries
    retry_at: float = 0
    closed: bool = False
    missed: bool = False
    refusal: Miss | None = None  # an answer that is yet to be judged, and then counted
    refused_at: float = 0
    refusals: int = 0
    reason: str = ""

    def __str__(self) -> str:
        unasked = f"resting after repeated faults: {self.cache.health.cause}"
        return f"{self.cache.name}: {self.reason or unasked}"


class Caches(Source):
    """The source that asks the HTTP caches of INFOANT_CACHES."""

    name = "caches"
    is_remote = True

    def __init__(
        self,
        templates: Sequence[str],
        fetcher: Fetcher,
        stats: SourceStats,
        *,
        retries: int,
        has_fallback: bool = False,
    ) -> None:
        """With a fallback, such as peers, items do not wait long for caches that are all down."""
        self._caches = [
            Cache(template, name, stats)
            for template, name in zip(templates, cache_names(templates), strict=True)
        ]
        self._fetcher = fetcher
        self._stats = stats
        self._retries = retries
        self._has_fallback = has_fallback

    @property
    def are_all_down(self) -> bool:
        return bool(self._caches) and not any(each.health.is_available for each in self._caches)

    def find(self, infohash: str, job: Job) -> Steps[Offer | Missed]:
        """Asks each cache in turn, and again while one that failed is worth waiting for."""
        states = [_CacheState(cache, Retries(self._retries)) for cache in self._caches]
        while True:
            for state in states:
                offer = yield from self._ask(state, infohash, job)
                if offer:
                    for each in states:  # There is no need to judge the other caches' refusals.
                        if each.refusal:
                            self._count(each, answer_for(each.refusal))
                    return offer
            now = time.monotonic()
            waits = [each.retry_at - now for each in states if self._worth_waiting(each, job)]
            if waits:
                yield Later(min(waits) if min(waits) > 0 else _LOOK_AGAIN_SECONDS)
            elif not (yield from self._judge_refusals(states, job)):
                break
        reason = "; ".join(map(str, states))
        if all(each.missed for each in states):
            return Missed(reason=reason or "no cache is set in INFOANT_CACHES")
        return Missed(Outcome.NETWORK_ERROR, reason)

    def waiting_for(self, job: Job) -> str:
        """Names the caches that have failed during the job, or all of them if none has."""
        errors = {each.name: each.health.error_since(job.accepted_at) for each in self._caches}
        failing = [name for name in errors if errors[name]]
        named = (with_last_error(f"the cache {name}", errors[name]) for name in failing or errors)
        return " and ".join(named) or self.name

    def _ask(self, state: _CacheState, infohash: str, job: Job) -> Steps[Offer | None]:
        """Asks one cache, if it may be asked now.

        Returns its torrent, or notes why there is none.
        """
        cache = state.cache
        health = state.cache.health
        if state.closed or health.is_paused or time.monotonic() < state.retry_at:
            return None
        # A cache that is down is still asked by the few items that are retrying it, and by one
        # probe after each rest.
        asks_anyway = state.retries.faults > 0 or (not health.is_available and health.take_probe())
        if not (asks_anyway or health.is_available):
            return None
        try:
            envelope, size = yield from self._fetch(
                cache,
                infohash,
                job,
                logged_as={"infohash": infohash},
                unwanted=lambda: health.is_paused or not (asks_anyway or health.is_available),
            )
        except Cancelled:
            return None
        except TransientError as fault:
            self._note_fault(state, infohash, fault)
            return None
        except Miss as miss:
            self._note_miss(state, miss)
            events.cache_missed(infohash=infohash, cache=cache.name, cause=miss)
            return None
        self._note_up(cache)
        self._stats.note(cache.name, Answer.FOUND)
        if state.refusals:
            cache.giving.has_refused_and_given = True
        events.fetch_succeeded(infohash=infohash, cache=cache.name, bytes=size)
        return Offer(envelope, cache.host)

    def _fetch(
        self,
        cache: Cache,
        infohash: str,
        job: Job,
        *,
        logged_as: dict[str, str],
        unwanted: Callable[[], bool],
    ) -> Steps[tuple[Envelope, int]]:
        """Returns a cache's torrent and its file's size. Raises FetchError or Cancelled."""
        asked_at = self._stats.begin_request(cache.name)
        try:
            document = yield from self._fetcher.get(
                cache.url(infohash),
                job,
                limit=MAX_TORRENT_BYTES,
                follows=unless_home,
                logged_as={"url": cache.origin, **logged_as},
                unwanted=unwanted,
            )
            envelope = verify(document, infohash)
            cache.giving.note_given(infohash, asked_at)
        except (Cancelled, GeneratorExit):  # The second is how a stopped job's steps are ended.
            if job.deadline is not None and time.time() >= job.deadline:
                self._stats.note_overdue(cache.name, asked_at)
            raise
        finally:
            self._stats.end_request(cache.name)
        return envelope, len(document.body)

    def _judge_refusals(self, states: Sequence[_CacheState], job: Job) -> Steps[bool]:
        """Judges the refusals as refusals.py says. Returns whether a cache must be asked again."""
        must_ask_again = False
        for state in states:
            if not state.refusal:
                continue
            giving = state.cache.giving
            gives = partial(self._gives, state.cache, job)
            is_busy = partial(self._stats.is_being_asked, state.cache.name)
            if (yield from giving.gives_after(state.refused_at, gives, is_busy)):
                state.closed = False
                must_ask_again = True
            else:
                state.reason += ", and it is giving no torrents"
                self._count(state, Answer.FAULT)
            state.refusal = None
        return must_ask_again

    def _gives(self, cache: Cache, job: Job, infohash: str) -> Steps[bool]:
        """Makes a control request. The hash may be another master's, so it is not logged."""
        try:
            yield from self._fetch(
                cache, infohash, job, logged_as={}, unwanted=lambda: cache.health.is_paused
            )
        except (FetchError, Cancelled):
            return False
        return True

    def _note_up(self, cache: Cache) -> None:
        """Notes a final answer. Even a refusal shows that the cache is up."""
        if cache.health.succeeded():
            events.cache_recovered(cache=cache.name)

    def _note_miss(self, state: _CacheState, miss: Miss) -> None:
        """Notes a final answer without the torrent, and whether it is surely a miss."""
        cache = state.cache
        self._note_up(cache)
        state.closed = True
        state.reason = str(miss)
        if not is_refusal(miss):
            answer = answer_for(miss)
            state.missed = True
            cache.giving.answers_404 |= answer == Answer.MISSED
            self._count(state, answer)
            return
        state.refusals += 1
        if state.refusals >= cache.giving.refusals_for_a_miss:
            state.missed = not cache.giving.refusals_are_bans
            self._count(state, Answer.MISSED if state.missed else Answer.FAULT)
        else:
            state.refusal = miss
            state.refused_at = time.monotonic()
            self._stats.note_heard(cache.name)

    def _count(self, state: _CacheState, answer: Answer) -> None:
        """Adds an answer without the torrent to the cache's statistics."""
        self._stats.note(state.cache.name, answer, "" if answer == Answer.MISSED else state.reason)

    def _note_fault(self, state: _CacheState, infohash: str, fault: TransientError) -> None:
        """Notes a fault that may pass, and decides when this item asks the cache again."""
        cache = state.cache
        health = cache.health
        is_first_try = not state.retries.faults
        pause = state.retries.after(fault, infohash=infohash, cache=cache.name)
        # Retries do not count, since one item that keeps failing says nothing about its cache.
        if is_first_try and health.failed(str(fault)):
            events.cache_resting(cache=cache.name, cause=fault)
        health.note_error(str(fault))
        if isinstance(fault, Throttled) or health.is_down:
            health.pause(min(fault.retry_after, _LONGEST_RETRY_AFTER_SECONDS))
        self._stats.note(cache.name, Answer.FAULT, str(fault))
        state.reason = str(fault)
        state.closed = pause is None
        state.retry_at = max(time.monotonic() + (pause or 0), health.retry_at)

    def _worth_waiting(self, state: _CacheState, job: Job) -> bool:
        """Returns whether an item that no cache has answered should wait to ask this one again."""
        if state.closed:
            return False
        health = state.cache.health
        down_since = health.down_since
        if health.paused_until > time.monotonic() + timers.all_caches_patience:
            state.reason = "asks for a long pause (Retry-After)"
            return False
        if down_since is None:
            return True
        outages = [cache.health.down_since for cache in self._caches]
        if (None in outages or self._has_fallback) and not health.is_paused:
            return time.monotonic() < down_since + timers.one_cache_patience
        accepted_at = time.monotonic() - max(time.time() - job.accepted_at, 0)
        began = max(accepted_at, *filter(None, outages), down_since)
        return state.retries.faults > 0 or time.monotonic() < began + timers.all_caches_patience
