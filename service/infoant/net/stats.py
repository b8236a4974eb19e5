"""Collects each source's latest answers and health, for the ledger to share among processes.

The console, the metrics and the log's `source.failing` all read that shared copy, and judge it with
`is_failing`.
"""

import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import StrEnum

from infoant.core.timers import timers
from infoant.net.health import HealthPolicy, RemoteHealth

RECENT = 30  # A source is judged by this many of its latest answers.

_RECOVERED = 8  # This many good answers in a row end a failure.
_BAD_SHARE = 0.25
_ODD_FOR_EACH_FOUND = 4


class Answer(StrEnum):
    """The kinds of answer that a source gives."""

    FOUND = "found"
    MISSED = "missed"
    ODD = "odd"  # Such as a web page, which is how some caches say that they lack a torrent.
    FAULT = "fault"


# The ledger keeps the latest answers as these letters.
_FOUND, _MISSED, _ODD, _FAULT, SILENT = "fmoxs"
_LETTERS = dict(zip(Answer, (_FOUND, _MISSED, _ODD, _FAULT), strict=True))


def is_failing(recent: str) -> bool:
    """Returns whether a source is failing, by the letters of its latest answers.

    Odd answers count as plain misses while the source also gives a fair share of torrents.
    """
    if recent.endswith(SILENT):
        return True
    answers = recent.replace(SILENT, "")
    if not answers[-_RECOVERED:].strip(_FOUND + _MISSED):
        return False
    seldom_gives = answers.count(_ODD) > _ODD_FOR_EACH_FOUND * answers.count(_FOUND)
    doubted = answers if seldom_gives else answers.rpartition(_FOUND)[2]
    bad = answers.count(_FAULT) + doubted.count(_ODD)
    return bad >= max(len(answers) * _BAD_SHARE, min(3, len(answers)))


def has_given(recent: str) -> bool:
    """Returns whether a torrent is among a source's latest answers."""
    return _FOUND in recent


def has_just_failed(recent: str) -> bool:
    return recent.endswith(_FAULT)


@dataclass
class RecentAnswers:
    """What one process has heard from one source since it last saved to the ledger."""

    answers: Counter[str] = field(default_factory=Counter)
    recent: str = ""
    fault: str = ""  # The cause of the latest fault.
    resting: bool = False


class SourceStats:
    """One process's health records for its sources, and their answers that are not yet saved."""

    def __init__(self) -> None:
        # The lock is reentrant, since the garbage collector may end a request's steps at any point.
        self._lock = threading.RLock()
        self._unsaved: defaultdict[str, RecentAnswers] = defaultdict(RecentAnswers)
        self._waits: Counter[str] = Counter()
        self._quiet_since: dict[str, float] = {}
        self._silent: set[str] = set()
        self._health: dict[str, RemoteHealth] = {}

    def health_of(self, source: str, policy: HealthPolicy) -> RemoteHealth:
        """Returns the source's health record, whose state is reported along with its answers."""
        return self._health.setdefault(source, RemoteHealth(policy))

    def begin_request(self, source: str) -> float:
        """Notes a request under way, so that a hang is noticed before any timeout.

        Returns the time at which it began. `end_request` must follow, however it ends.
        """
        with self._lock:
            began = time.monotonic()
            if not self._waits[source]:
                self._quiet_since[source] = began
            self._waits[source] += 1
        return began

    def end_request(self, source: str) -> None:
        with self._lock:
            self._waits[source] -= 1

    def note_overdue(self, source: str, began: float) -> None:
        """Notes that a job's deadline has ended a request.

        That counts as a fault if the source has answered nobody since the request began.
        """
        with self._lock:
            was_silent = self._quiet_since[source] <= began
            if was_silent and time.monotonic() - began > timers.source_unanswered:
                self.note(source, Answer.FAULT, "it had not answered by a job's deadline")

    def is_being_asked(self, source: str) -> bool:
        return self._waits[source] > 0

    def note_heard(self, source: str) -> None:
        """Notes that the source is not silent, for an answer that is counted only later."""
        self._quiet_since[source] = time.monotonic()

    def note(self, source: str, answer: Answer, fault: str = "") -> None:
        health = self._health.get(source)
        is_unavailable = health is not None and not health.is_available
        with self._lock:
            noted = self._unsaved[source]
            noted.answers[answer] += 1
            noted.recent = noted.recent[-RECENT:] + _LETTERS[answer]
            noted.fault = fault or noted.fault
            noted.resting = is_unavailable and answer == Answer.FAULT
            self._quiet_since[source] = time.monotonic()

    def take(self) -> dict[str, RecentAnswers]:
        """Returns and forgets what was noted since the last call, and any silent sources."""
        with self._lock:
            unsaved = self._unsaved
            self._unsaved = defaultdict(RecentAnswers)
            were_silent = self._silent
            self._silent = set()
            # A silence that ended without an answer counts as one fault. If it goes on, the next
            # loop overwrites this.
            for source in were_silent - unsaved.keys():
                unsaved[source] = RecentAnswers(
                    recent=_FAULT, fault="it left requests without an answer"
                )
            for source in +self._waits:
                quiet = time.monotonic() - self._quiet_since[source]
                if quiet > timers.source_silence:
                    unsaved[source] = RecentAnswers(
                        recent=SILENT, fault=f"no answer for {quiet:.0f} s"
                    )
                    self._silent.add(source)
        return unsaved
