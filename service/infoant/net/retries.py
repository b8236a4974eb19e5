"""The one policy for trying a request again."""

from dataclasses import dataclass

from infoant.core import events
from infoant.core.backoff import backoff
from infoant.net.errors import TimedOut, TransientError

LONGEST_WAIT_SECONDS = 300


@dataclass(slots=True)
class Retries:
    """Counts one request's faults, of which `retries` are followed by another try."""

    retries: int
    faults: int = 0

    def after(self, fault: TransientError, **subject: object) -> float | None:
        """Logs the fault, and gives the seconds until the next try; None when there is none."""
        event = events.fetch_timeout if isinstance(fault, TimedOut) else events.fetch_error
        event(**subject, retry=self.faults, cause=fault)
        self.faults += 1
        if self.faults > self.retries or fault.retry_after > LONGEST_WAIT_SECONDS:
            return None
        return max(backoff(self.faults, first=1, longest=30), fault.retry_after)
