"""The work of the peers lane: hashes that the archive and the caches do not have."""

from collections.abc import Sequence
from concurrent.futures import Future

from infoant import events
from infoant.dht.swarm import Swarm, UnreadableMetadata
from infoant.fetch.errors import FetchError, Miss
from infoant.fetch.stats import Answer, SourceStats
from infoant.torrents.envelope import open_envelope
from infoant.torrents.reading import Reader
from infoant.torrents.store import TorrentStore
from infoant.work import Found, Item, Job, Later, NewItem, Outcome, Result

LANE = "peers"
SOURCE = "peers"
NOT_ASKED = "peers were not asked, since INFOANT_DHT is off"


def to_peers(missed: Result) -> Result:
    brief = [missed.outcome, missed.reason]
    return Result(missed.item, None, follow=[NewItem(LANE, missed.item.text, brief)])


def given_up(item: Item, outcome: Outcome, *reasons: str) -> Result:
    reason = "; ".join(reasons)
    if outcome != Outcome.NOT_FOUND:  # plain misses are counted at the job's end
        events.fetch_failed(infohash=item.text, cause=reason)
    return Result(item, outcome, reason)


class PeerCrawl:
    """Without a swarm, it ends what was left in this lane when the DHT was switched off."""

    def __init__(
        self, job: Job, store: TorrentStore, reader: Reader, swarm: Swarm | None, stats: SourceStats
    ) -> None:
        self._stats = stats
        self._job = job
        self._store = store
        self._reader = reader
        self._swarm = swarm

    def screen(self, items: Sequence[Item]) -> list[Result]:
        """Again, since a hash may have been stored or blocked while it waited."""
        return self._store.settle_known(items)

    def attempt(self, item: Item) -> Result | Found | Later:
        caches_said, caches_reason = Outcome(item.brief[0]), item.brief[1]
        if not self._swarm:
            return given_up(item, caches_said, caches_reason, NOT_ASKED)
        if item.notes is None:
            events.fetch_started(url=f"dht:{item.text}")
            item.notes = self._swarm.look_up(item.text, self._job.uuid, self._job.stopped.is_set)
            return Later(until=item.notes)

        answer: Future[bytes] = item.notes
        try:
            envelope = open_envelope(b"d4:info" + answer.result() + b"e")
            if not envelope.matches(item.text):
                raise Miss("they gave a different torrent")
        except UnreadableMetadata as error:
            events.match_failed(infohash=item.text, field="info", cause=error)
            return Result(item, Outcome.PARSE_ERROR, f"info is refused by libtorrent: {error}")
        except Miss as miss:
            self._stats.note(SOURCE, Answer.MISSED)
            return given_up(item, caches_said, caches_reason, f"peers: {miss}")
        except FetchError as fault:
            self._stats.note(SOURCE, Answer.FAULT, str(fault))
            return given_up(item, Outcome.NETWORK_ERROR, caches_reason, f"peers: {fault}")
        self._stats.note(SOURCE, Answer.FOUND)
        events.fetch_succeeded(infohash=item.text, cache=SOURCE, bytes=len(envelope.info_bytes))
        return self._reader.read(item, envelope, SOURCE)

    def store(self, found: Sequence[Found]) -> list[Result]:
        return self._store.store(found)
