"""Stores a job's torrents in its catalogue, and gives each item its outcome."""

import time
from collections.abc import Sequence
from functools import cached_property, partial

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.errors import WriteRefused
from infoant.catalogue.tables import VIDEO
from infoant.core import events
from infoant.core.stages import Staged, run_together
from infoant.jobs.work import Found, Item, Job, Outcome, Result
from infoant.search.writing import words_of
from infoant.torrents.payloads import HashPayload
from infoant.torrents.reading import ParsedTorrent
from infoant.torrents.sources.archive import Archive
from infoant.torrents.storage.blocks import blocked_keywords
from infoant.torrents.storage.demand import try_demand
from infoant.torrents.storage.hits import HitRules, take_over_hits
from infoant.torrents.storage.receipts import WriteResult
from infoant.torrents.storage.rows import TorrentRecord, raw_names
from infoant.torrents.storage.stored import delete_unverified
from infoant.torrents.storage.writes import Entry, any_known, write_entries

# After this many refused rows in a row, the database is at fault (a missing right, say).
_REFUSALS_TO_GIVE_UP = 50
_OUTCOMES = {
    WriteResult.STORED: (Outcome.STORED, ""),
    WriteResult.KNOWN: (Outcome.KNOWN, ""),
    WriteResult.REPEATED: (Outcome.KNOWN, ""),
    WriteResult.TAKEN_OVER: (Outcome.CANCELLED, "a retry has taken it over"),
    WriteResult.BLOCKED: (Outcome.SKIPPED, "blocked"),
}


class TorrentStore:
    """One job's writes of torrents.

    Its methods raise DatabaseUnusable or WriteRefused when the job as a whole cannot go on.
    """

    def __init__(self, catalogue: Catalogue, job: Job, archive: Archive | None) -> None:
        self._catalogue = catalogue
        self._job = job
        self._archive = archive
        self._refusals = 0
        self._unverified: set[str] = set()  # the hashes that `settle_known` has left to be fetched

    def is_unverified(self, item: Item) -> bool:
        """Whether `settle_known` has found an imported row for this item."""
        return item.text in self._unverified

    def settle_unverified(self, results: Sequence[Result]) -> list[Result]:
        """Returns the final results of imported torrents that could not be stored anew.

        One that no source has is known. One that proves to be unwanted loses its row.
        """
        self._forget([each.item for each in results if each.outcome == Outcome.SKIPPED])
        missed = [(each.item, None) for each in results if each.outcome == Outcome.NOT_FOUND]
        known = {each.item: each for each in self._write(missed, is_missed=True)} if missed else {}
        return [known.get(each.item, each) for each in results]

    def _forget(self, items: Sequence[Item]) -> None:
        """Deletes the imported rows of those items whose verified metadata is kept out."""
        hashes = [item.text for item in items if self.is_unverified(item)]
        if hashes:
            self._catalogue.write(partial(delete_unverified, hashes=hashes), self._job.stopped)

    def settle_known(self, items: Sequence[Item]) -> list[Result]:
        """Adds the hits of the hashes that are known, and returns their results and the blocked
        ones'.
        """
        hashes = [item.text for item in items]
        # Looking first spares a batch of new hashes the write lock.
        if not self._catalogue.read(lambda db: any_known(db, hashes), self._job.stopped):
            return []
        return self._write([(item, None) for item in items])

    def store(self, found: Sequence[Found[ParsedTorrent]]) -> list[Result]:
        """Stores a batch, and archives those that are now in the catalogue."""
        events.store_started(torrents=len(found), database=self._catalogue.target)
        results = self._write([(each.item, each.value.record) for each in found])
        self._forget([each.item for each in results if each.outcome == Outcome.SKIPPED])
        events.store_finished(torrents=len(found))
        self._catalogue.stored_at = time.monotonic()
        if any(
            each.value.record.category == VIDEO and not each.value.record.release for each in found
        ):
            self._catalogue.has_unparsed = True
        if self._archive:  # only now, so that what is blocked never reaches the disk
            in_catalogue = Outcome.STORED, Outcome.KNOWN
            catalogued = {each.item for each in results if each.outcome in in_catalogue}
            for record, content in (each.value for each in found if each.item in catalogued):
                if content:
                    self._archive.keep(content, record.infohash, record.infohash_v2)
        return results

    def _write(
        self, batch: Sequence[tuple[Item, TorrentRecord | None]], *, is_missed: bool = False
    ) -> list[Result]:
        """Writes a batch in one transaction, or row by row if the database refuses it."""
        entries = run_together(self._entry(item, record) for item, record in batch)
        if is_missed:
            entries = [entry._replace(is_missed=True) for entry in entries]
        write = partial(write_entries, job=self._job.uuid, entries=entries, rules=self._hit_rules)
        try:
            written = self._catalogue.write(write, self._job.stopped)
        except WriteRefused as refusal:
            if len(batch) > 1:  # one bad row must not fail its neighbours
                return [
                    result for each in batch for result in self._write([each], is_missed=is_missed)
                ]
            self._refusals += 1
            if self._refusals >= _REFUSALS_TO_GIVE_UP:
                raise
            return [Result(batch[0][0], Outcome.DATABASE_ERROR, str(refusal))]
        self._refusals = 0
        pairs = [(item, how) for (item, _), how in zip(batch, written, strict=True) if how]
        self._unverified.update(item.text for item, how in pairs if how == WriteResult.UNVERIFIED)
        results = [Result(item, *_OUTCOMES[how]) for item, how in pairs if how in _OUTCOMES]
        if WriteResult.BLOCKED in written:
            self._name_keywords(
                [each for each in results if each.outcome == Outcome.SKIPPED], batch
            )
        return results

    def _name_keywords(
        self, blocked: Sequence[Result], batch: Sequence[tuple[Item, TorrentRecord | None]]
    ) -> None:
        """Adds to each result's reason the keyword that has blocked it, if one has."""
        records = {item: record for item, record in batch if record}
        if not records:
            return
        keywords = self._catalogue.read(blocked_keywords, self._job.stopped)
        for result in blocked:
            record = records.get(result.item)
            names = raw_names(record.raw_name, record.files, record.adverts) if record else ()
            keyword = keywords.first_in(names)
            if keyword:
                result.cause = result.reason  # The job's message counts all blocks together.
                result.reason = f'blocked by the keyword "{keyword}"'

    def _entry(self, item: Item, record: TorrentRecord | None) -> Staged[Entry]:
        words = (yield from words_of(record)) if record else None
        entry = Entry(item.chunk, item.position, item.text, record, words)
        payload = item.payload
        if not isinstance(payload, HashPayload):
            return entry
        demand = payload.demand_by_day if payload.demand and self._takes_demand else None
        return entry._replace(seen=payload.seen_at, demand=demand)

    @cached_property
    def _hit_rules(self) -> HitRules:
        """How this job counts hits. It takes over from the jobs that this one repeats."""
        options = self._job.options
        rules = HitRules(
            adds_hits=options.get("adds_hits", True),
            aliases=options.get("is_site_crawl", False),
            is_later_try=options.get("is_retry", False),
        )
        earlier = self._job.earlier_jobs()
        if not earlier:
            return rules
        counted = self._catalogue.write(partial(take_over_hits, earlier=earlier), self._job.stopped)
        since = min(filter(None, (each.keeps_trying_since for each in earlier)), default=None)
        return rules._replace(counted=counted, keeps_trying_since=since)

    @cached_property
    def _takes_demand(self) -> bool:
        try:
            self._catalogue.write(try_demand, self._job.stopped)
        except WriteRefused as refusal:
            events.demand_dropped(database=self._catalogue.target, cause=refusal)
            return False
        return True
