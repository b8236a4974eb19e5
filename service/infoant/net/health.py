"""The health record of a remote: whether it is down, why, and when to try it again.

Caches, sites, trackers, callback receivers, database logins and Redis each have one record in a
process, and differ only in their `HealthPolicy`. A remote goes down after enough failures in a row.
It then rests, which means that it gets no requests for a while. Any success brings it back up.

net/stats.py takes the sources' records to the ledger, for the console and the metrics.
"""

import math
import threading
import time
from dataclasses import dataclass

from infoant.core.backoff import doubling


@dataclass(frozen=True, kw_only=True)
class HealthPolicy:
    """When one kind of remote counts as down, and how long it then rests. Times are in seconds."""

    failures: int = 1  # It is down after this many failures in a row,
    failing_for: float = 0  # if the first and the last of them are at least this far apart.
    first_rest: float = 0  # Each later rest is twice as long as the one before,
    longest_rest: float = math.inf  # up to this length.
    rests_after_each_failure: bool = False  # If not, only going down and probes start a rest.
    is_stored: bool = False  # If so, the record outlives the process, and uses the wall clock.


class RemoteHealth:
    """What this process knows of one remote. Any thread may use it."""

    def __init__(self, policy: HealthPolicy) -> None:
        self._policy = policy
        self._now = time.time if policy.is_stored else time.monotonic
        self._lock = threading.RLock()
        self._failures = 0  # in a row
        self._rests = 0  # since it went down
        self.cause = ""  # of the latest failure
        self._error_at = 0.0  # when `note_error` was last called, in Unix time
        self.failing_since = 0.0  # when the first of the failures in a row came
        self.down_since: float | None = None
        self.changed_at = -math.inf  # when it last went down or came back
        self.answered_at: float | None = None  # when it last gave a usable answer
        self.latest_request_seconds = math.inf
        self.rest_began_at = -math.inf
        self.rest_seconds = 0.0
        self.paused_until = 0.0

    @property
    def is_down(self) -> bool:
        """Whether it has failed as its policy says, and has not answered since."""
        return self.down_since is not None

    @property
    def is_resting(self) -> bool:
        """Whether it is down, and the next try is not due yet."""
        # The lower bound ends a rest if the wall clock has been set back.
        return self.is_down and self.rest_began_at <= self._now() < self.retry_at

    @property
    def is_paused(self) -> bool:
        """Whether it has asked us to wait, as with Retry-After. Not even a probe may go out."""
        return self._now() < self.paused_until

    @property
    def is_available(self) -> bool:
        """Whether it is neither down nor paused."""
        return self.down_since is None and self._now() >= self.paused_until

    @property
    def retry_at(self) -> float:
        """When its rest ends, or 0 if it is not down."""
        return self.rest_began_at + self.rest_seconds if self.is_down else 0

    def succeeded(self) -> bool:
        """Notes a usable answer, and returns whether that brought the remote back up."""
        self.answered_at = self._now()
        if not (self._failures or self.is_down):  # The usual case needs no lock.
            return False
        return self.reset()

    def failed(self, cause: str, *, retry_after: float = 0) -> bool:
        """Notes a failure, and returns whether that took the remote down."""
        with self._lock:
            self.cause = cause
            was_down = self.is_down
            if not (self.count_failure() or was_down):
                return False
            if not was_down or self._policy.rests_after_each_failure:
                self.mark_down(cause, rest_at_least=retry_after)
            return not was_down

    def note_error(self, cause: str) -> None:
        """Notes the latest error, without counting it as a failure."""
        self.cause = cause
        self._error_at = time.time()

    def error_since(self, moment: float) -> str:
        """Returns the latest error if it came after this Unix time or still holds, or else ""."""
        return self.cause if self._error_at >= moment or not self.is_available else ""

    def count_failure(self) -> bool:
        """Counts a failure, and returns whether the policy's limit is reached.

        Unlike `failed`, it leaves it to the caller to mark the remote down.
        """
        with self._lock:
            now = self._now()
            if not self._failures:
                self.failing_since = now
            self._failures += 1
            is_long_enough = now - self.failing_since >= self._policy.failing_for
            return is_long_enough and self._failures >= self._policy.failures

    def forget_failures(self) -> None:
        """Starts the count of failures anew, without ending a rest."""
        self._failures = 0

    def mark_down(self, cause: str, *, rest_at_least: float = 0) -> None:
        """Takes the remote down, if it is not down yet, and starts its next rest."""
        with self._lock:
            self.cause = cause
            self._start_rest(rest_at_least)
            if not self.is_down:
                self.down_since = self.changed_at = self.rest_began_at

    def reset(self) -> bool:
        """Counts the remote as up again, and returns whether it was down."""
        with self._lock:
            was_down = self.is_down
            if was_down:
                self.changed_at = self._now()
            self.down_since = None
            self._failures = self._rests = 0
            return was_down

    def take_probe(self) -> bool:
        """Returns whether the caller may send a request.

        Of a remote that is down, only one caller may after each rest, since this starts the next.
        """
        with self._lock:
            if self.is_resting or self.is_paused:
                return False
            if self.is_down:
                self._start_rest()
            return True

    def pause(self, seconds: float) -> None:
        """Notes that the remote has asked for no requests within `seconds`."""
        with self._lock:
            self.paused_until = max(self.paused_until, self._now() + seconds)

    def restore(self, retry_at: float, rest_seconds: float, cause: str) -> None:
        """Takes over a rest that an earlier run has stored, so that the next is twice as long."""
        self.mark_down(cause)
        self.rest_began_at = retry_at - rest_seconds
        self.rest_seconds = rest_seconds
        self._rests = 1 + max(round(math.log2(rest_seconds / self._policy.first_rest)), 0)

    def _start_rest(self, at_least: float = 0) -> None:
        policy = self._policy
        self._rests += 1
        usual = doubling(self._rests, first=policy.first_rest, longest=policy.longest_rest)
        self.rest_seconds = min(max(usual, at_least), policy.longest_rest)
        self.rest_began_at = self._now()
