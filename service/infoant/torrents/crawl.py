"""The work of the torrents and peers lanes: a hash in, a catalogued torrent out."""

from collections.abc import Sequence
from functools import partial
from itertools import dropwhile
from typing import cast

from infoant.core import events
from infoant.core.stages import Staged
from infoant.core.steps import Later, Steps
from infoant.jobs.work import Found, Item, Job, NewItem, Outcome, Result, Unread, resume
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.metadata.envelope import NotATorrent
from infoant.torrents.payloads import HashPayload
from infoant.torrents.reading import ParsedTorrent, Reader, Unwanted
from infoant.torrents.sources.protocol import Missed, Offer, Source
from infoant.torrents.storage.store import TorrentStore
from infoant.torrents.withholding import withheld

LANE = "torrents"

_NOT_A_HASH = "not 40 or 64 hex digits, 32 base32 characters, or a magnet link with a hash"

# An imported torrent's result goes to `store` too, since it depends on the torrent's row.
ToStore = Found[ParsedTorrent | Result]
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
        self._reader = reader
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

    def attempt(self, item: HashItem) -> Result | ToStore | Unread | Later:
        answer = resume(item, self._ask_sources)
        if isinstance(answer, Offer):
            return Unread(item, partial(self._read, item, answer), len(answer.envelope.info_bytes))
        return self._unless_imported(answer) if isinstance(answer, Result) else answer

    def store(self, found: Sequence[ToStore]) -> list[Result]:
        parsed: list[Found] = [each for each in found if isinstance(each.value, ParsedTorrent)]
        others = [each.value for each in found if isinstance(each.value, Result)]
        stored = self._store.store(parsed) if parsed else []
        return stored + self._store.settle_unverified(others)

    def waiting_for(self, item: HashItem) -> str:
        remote = next((each for each in self._sources if each.is_remote), self._sources[0])
        return remote.waiting_for(self._job)

    def _read(self, item: HashItem, offer: Offer) -> Staged[Result | ToStore]:
        answer = yield from self._reader.read(item, *offer)
        if isinstance(answer, Result):
            return self._unless_imported(answer)
        return cast(ToStore, answer)

    def _unless_imported(self, result: Result) -> Result | ToStore:
        """Returns the result, or passes it on to `store` if it depends on an imported row."""
        is_final = result.outcome == Outcome.NOT_FOUND or isinstance(result, Unwanted)
        is_for_store = is_final and self._store.is_unverified(result.item)
        return Found(result.item, result) if is_for_store else result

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
                if not isinstance(answer, (Offer, Missed)):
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
