"""Peers as a source of torrents. One worker per machine runs the DHT node, so they have a lane."""

from infoant.core import events
from infoant.core.steps import Later, Steps
from infoant.jobs.work import Job, Outcome
from infoant.net.errors import FetchError, Miss
from infoant.net.stats import Answer, SourceStats
from infoant.torrents.dht.election import Election
from infoant.torrents.dht.swarm import UnreadableMetadata
from infoant.torrents.metadata.envelope import open_envelope
from infoant.torrents.sources.protocol import Missed, Offer, Source

LANE = "peers"


class Peers(Source):
    """The source that fetches metadata from peers, which it finds through the DHT."""

    name = LANE
    is_remote = True

    def __init__(self, election: Election | None, stats: SourceStats) -> None:
        self.has_own_lane = election is not None
        self._election = election
        self._stats = stats

    def find(self, infohash: str, job: Job) -> Steps[Offer | Missed]:
        swarm = self._election.swarm if self._election else None
        if not swarm:
            return Missed(reason="peers were not asked, since INFOANT_DHT is off")
        events.fetch_started(url=f"dht:{infohash}")
        info = swarm.look_up(infohash, job.uuid, job.groups, job.stopped.is_set)
        yield Later(until=info)
        try:
            envelope = open_envelope(b"d4:info" + info.result() + b"e", infohash)
            if not envelope.matches(infohash):
                raise Miss("they gave a different torrent")
        except UnreadableMetadata as error:
            events.match_failed(infohash=infohash, field="info", cause=error)
            return Missed(Outcome.PARSE_ERROR, f"info is refused by libtorrent: {error}")
        except Miss as miss:
            self._stats.note(self.name, Answer.MISSED)
            return Missed(reason=f"peers: {miss}")
        except FetchError as fault:
            self._stats.note(self.name, Answer.FAULT, str(fault))
            return Missed(Outcome.NETWORK_ERROR, f"peers: {fault}")
        self._stats.note(self.name, Answer.FOUND)
        events.fetch_succeeded(infohash=infohash, cache=self.name, bytes=len(envelope.info_bytes))
        return Offer(envelope, self.name)
