"""Counts how each source answers, for the operator to see."""

import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import StrEnum


class Answer(StrEnum):
    FOUND = "found"
    MISSED = "missed"
    FAULT = "fault"


@dataclass
class Reading:
    answers: Counter[str] = field(default_factory=Counter)
    fault: str = ""  # unless the source has answered since
    resting: bool = False


class SourceStats:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readings: defaultdict[str, Reading] = defaultdict(Reading)

    def note(self, source: str, answer: Answer, fault: str = "", *, resting: bool = False) -> None:
        with self._lock:
            reading = self._readings[source]
            reading.answers[answer] += 1
            reading.fault, reading.resting = fault, resting

    def take(self) -> dict[str, Reading]:
        """What has been noted since the last time."""
        with self._lock:
            readings, self._readings = self._readings, defaultdict(Reading)
        return readings
