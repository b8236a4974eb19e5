"""Notes how each source answers, and judges from its latest answers whether it is failing."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum

from infoant.net.health import HealthPolicy, RemoteHealth

RECENT = 30  # answers that are judged
SILENCE_SECONDS = 10

_RECOVERED = 8  # good answers in a row
_BAD_SHARE = 0.25
_ODD_FOR_EACH_FOUND = 4


class Answer(StrEnum):
    FOUND = "found"
    MISSED = "missed"
    ODD = "odd"  # such as a web page, which is how some caches say that they lack a torrent
    FAULT = "fault"


# The ledger keeps the latest answers as these letters.
_FOUND, _MISSED, _ODD, _FAULT, SILENT = "fmoxs"
_LETTERS = dict(zip(Answer, (_FOUND, _MISSED, _ODD, _FAULT), strict=True))


def is_failing(recent: str) -> bool:
    """Odd answers are taken for misses while the source also gives a fair share of torrents."""
    if recent.endswith(SILENT):
        return True
    answers = recent.replace(SILENT, "")
    if not answers[-_RECOVERED:].strip(_FOUND + _MISSED):
        return False
    seldom_gives = answers.count(_ODD) > _ODD_FOR_EACH_FOUND * answers.count(_FOUND)
    doubted = answers if seldom_gives else answers.rpartition(_FOUND)[2]
    bad = answers.count(_FAULT) + doubted.count(_ODD)
    return bad >= max(len(answers) * _BAD_SHARE, min(3, len(answers)))


@dataclass
class RecentAnswers:
    answers: Counter[str] = field(default_factory=Counter)
    recent: str = ""
    fault: str = ""  # the latest cause
    resting: bool = False


class SourceStats:
    def __init__(self) -> None:
        self._lock = threading.RLock()  # the garbage collector may end a wait at any point
        self._readings: defaultdict[str, RecentAnswers] = defaultdict(RecentAnswers)
        self._waits: Counter[str] = Counter()
        self._quiet_since: dict[str, float] = {}
        self._silent: set[str] = set()
        self._health: dict[str, RemoteHealth] = {}

    def health_of(self, source: str, policy: HealthPolicy) -> RemoteHealth:
        """Returns the source's health record, whose state is reported along with its answers."""
        return self._health.setdefault(source, RemoteHealth(policy))

    @contextmanager
    def waiting_for(self, source: str) -> Iterator[None]:
        """So that a source that hangs is noticed before its requests time out."""
        with self._lock:
            if not self._waits[source]:
                self._quiet_since[source] = time.monotonic()
            self._waits[source] += 1
        try:
            yield
        finally:
            with self._lock:
                self._waits[source] -= 1

    def note(self, source: str, answer: Answer, fault: str = "") -> None:
        health = self._health.get(source)
        is_unavailable = health is not None and not health.is_available
        with self._lock:
            reading = self._readings[source]
            reading.answers[answer] += 1
            reading.recent = reading.recent[-RECENT:] + _LETTERS[answer]
            reading.fault = fault or reading.fault
            reading.resting = is_unavailable and answer == Answer.FAULT
            self._quiet_since[source] = time.monotonic()

    def take(self) -> dict[str, RecentAnswers]:
        """What has been noted since the last time."""
        with self._lock:
            readings, self._readings = self._readings, defaultdict(RecentAnswers)
            were_silent, self._silent = self._silent, set()
            for source in were_silent - readings.keys():  # if nothing waits now, it was one fault
                readings[source] = RecentAnswers(
                    recent=_FAULT, fault="it left requests without an answer"
                )
            for source in +self._waits:
                if (quiet := time.monotonic() - self._quiet_since[source]) > SILENCE_SECONDS:
                    readings[source] = RecentAnswers(
                        recent=SILENT, fault=f"no answer for {quiet:.0f} s"
                    )
                    self._silent.add(source)
        return readings
