"""The protocol for a place that a torrent's metadata can come from."""

from typing import NamedTuple, Protocol

from infoant.core.steps import Steps
from infoant.jobs.work import Job, Outcome
from infoant.torrents.metadata.envelope import Envelope


class Offer(NamedTuple):
    """A torrent that a source has found."""

    envelope: Envelope
    source: str  # stored in the torrent's row


class Missed(NamedTuple):
    """A source's answer that it gave no torrent.

    NETWORK_ERROR means that the source may have it. PARSE_ERROR ends the search.
    """

    outcome: str = Outcome.NOT_FOUND
    reason: str = ""


class Source(Protocol):
    """A place to get torrents from. A process has one of each, which many threads call.

    The crawl checks each offer against the hash.
    """

    name: str
    is_remote: bool = False  # if not, it answers at once, and no job times out waiting for it
    has_own_lane: bool = False  # if so, items move to the lane called `name` before it is asked

    def find(self, infohash: str, job: Job) -> Offer | Missed | Steps[Offer | Missed]:
        """Looks a hash up. A source that must wait is a generator, and yields `Later`."""

    def waiting_for(self, job: Job) -> str:
        """Names what the job's unfinished lookups wait for, with its last error."""
        return self.name
