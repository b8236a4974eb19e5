"""The work of the torrents and peers lanes: a hash in, a catalogued torrent out."""

from collections.abc import Sequence
from itertools import dropwhile

from infoant.core import events
from infoant.core.steps import Later, Steps
from infoant.jobs.work import Found, Item, Job, NewItem, Outcome, Result, resume
from infoant.torrents.batch_reading import BatchReader, FetchedTorrent
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.metadata.envelope import NotATorrent
from infoant.torrents.payloads import HashPayload
from infoant.torrents.reading import Reader
from infoant.torrents.sources.protocol import Missed, Offer, Source
from infoant.torrents.storage.store import TorrentStore
from infoant.torrents.withholding import withheld

LANE = "torrents"

_NOT_A_HASH = "not 40 or 64 hex digits, 32 base32 characters, or a magnet link with a hash"

# The miss of an imported torrent goes to `store` too, since it depends on the torrent's row.
ToStore = Found[FetchedTorrent | Result]
HashItem = Item[HashPayload | None, Steps[Result | Offer]]


class TorrentCrawl:
    """One job's work on hashes, in one lane."""

    def __init__(
        self, lane: str, job: Job, sources: Sequence[Source], reader: Reader, store: TorrentStore
    ) -> None:
        """In a source's own lane, it starts at that source: the earlier ones have been asked."""
        self._lane = lane
        self._job = job
        self._sources = [*dropwhile(lambda source: source.name != lane, sources)] or sources
        self._reader = BatchReader(reader)
        self._store = store

    def screen(self, items: Sequence[HashItem]) -> list[Result]:
        """Settles the items that are no hash, are known, or are blocked."""
        hashes = []
        invalid = []
        for item in items:
            if parse_infohash(item.text):
                hashes.append(item)
            else:
                invalid.append(Result(item, Outcome.INVALID, _NOT_A_HASH))
        known = self._store.settle_known(hashes)
        settled = {result.item for result in known}
        unknown = [item for item in hashes if item not in settled]
        return invalid + known + withheld(self._job, unknown)

    def attempt(self, item: HashItem) -> Result | ToStore | Later:
        answer = resume(item, self._ask_sources)
        if isinstance(answer, Offer):
            return Found(item, self._reader.add(item, answer))
        if isinstance(answer, Result) and self._store.is_unverified(item):
            return Found(item, answer) if answer.outcome == Outcome.NOT_FOUND else answer
        return answer

    def store(self, found: Sequence[ToStore]) -> list[Result]:
        values = [each.value for each in found]
        fetched = [each for each in values if isinstance(each, FetchedTorrent)]
        answers = self._reader.answers(fetched)
        parsed = [each for each in answers if isinstance(each, Found)]
        others = [each for each in (*values, *answers) if isinstance(each, Result)]
        stored = self._store.store(parsed) if parsed else []
        return stored + self._store.settle_unverified(others)

    def waiting_for(self, item: HashItem) -> str:
        remote = next((each for each in self._sources if each.is_remote), self._sources[0])
        return remote.waiting_for(self._job)

    def _ask_sources(self, item: HashItem) -> Steps[Result | Offer]:
        """Asks each source in turn, until one gives the torrent that has this hash."""
        payload = item.payload or HashPayload()
        missed = payload.missed or Missed()
        for source in self._sources:
            if source.has_own_lane and source.name != self._lane:
                moved = NewItem(source.name, item.text, payload._replace(missed=missed).to_json())
                return Result(item, None, follow=[moved])
            try:
                answer = source.find(item.text, self._job)
                if not isinstance(answer, Offer | Missed):
                    answer = yield from answer
            except NotATorrent as error:
                answer = Missed(reason=f"{source.name}: the answer is {error}")
            if isinstance(answer, Offer):
                if answer.envelope.matches(item.text):
                    return answer
                answer = Missed(reason=f"{source.name}: the answer is a different torrent")
            if answer.outcome == Outcome.PARSE_ERROR:
                return Result(item, Outcome.PARSE_ERROR, answer.reason)
            outcome = answer.outcome if missed.outcome == Outcome.NOT_FOUND else missed.outcome
            missed = Missed(outcome, "; ".join(filter(None, (missed.reason, answer.reason))))
        if missed.outcome != Outcome.NOT_FOUND:  # plain misses are logged once, at the job's end
            events.fetch_failed(infohash=item.text, cause=missed.reason)
        return Result(item, Outcome(missed.outcome), missed.reason)
