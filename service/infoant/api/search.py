"""Runs a search for torrents, for the command, SOAP, the feeds and the console."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Connection, false, select

from infoant.api.search_request import FILTERS, SearchRequest, is_magnet_link
from infoant.catalogue.backfills import Backfill, Position, catch_up, pending_backfills
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import torrent
from infoant.core.errors import Busy
from infoant.core.request_model import Naming, soap_name
from infoant.search.filters import Filters
from infoant.search.finder import Matches, find_torrents
from infoant.search.matched_files import with_matched_files
from infoant.search.matching import TORRENTS, Conditions, Matcher
from infoant.search.postings import uses_postings
from infoant.search.query import Order, Query
from infoant.search.writing import LABELS_BACKFILL, RELEASES_BACKFILL, WORDS_BACKFILL
from infoant.torrents.infohash import magnet_link, parse_infohash
from infoant.torrents.storage.reads import page_of_ids, read_torrents, torrent_id, with_files

# A search first helps to fill in release fields or labels if at most this many torrents lack them.
_SOON_DONE = 5000
# What may be pasted along with a hash: punctuation, a URN's prefix, or a file's extension.
_AROUND_A_HASH = re.compile(r"^\W{0,9}(?:urn:btih:)?|(?:\.torrent)?\W{0,9}$", re.IGNORECASE)


class Results(NamedTuple):
    """One page of torrents, and how complete the index was that found them."""

    torrents: list[dict[str, Any]]
    more: bool
    indexed: float  # below 1 while the torrents from before an upgrade are being indexed
    total: int = 0  # of all pages, counted up to the limit that `Matches` describes
    parsed: float = 1  # the same as `indexed`, for release fields, labels and other spellings


@dataclass(frozen=True)
class Search:
    """A parsed search, which can be run on any catalogue."""

    query: Query | None  # None if the words can match nothing
    infohash: str | None
    filters: Filters
    order: Order
    offset: int
    limit: int

    @classmethod
    def read(cls, text: str, *, name_of: Naming = soap_name, **options: object) -> "Search":
        """Returns the search for `text`, with other fields of SearchRequest as `options`.

        Raises BadParameter, under the name that `name_of` gives the field.
        """
        return cls.of(SearchRequest.read({"query": text, **options}, name_of))

    @classmethod
    def of(cls, request: SearchRequest) -> "Search":
        """Returns the search that a validated request asks for."""
        filters = {name: getattr(request, name) for name in FILTERS}
        filters["before"] = filters.pop("until")  # validation has made it an exclusive bound
        return cls(
            query=None if is_magnet_link(request.query) else Query.parse(request.query),
            infohash=parse_infohash(_AROUND_A_HASH.sub("", request.query)),
            filters=Filters(**filters),
            order=request.order,
            offset=request.offset,
            limit=request.limit,
        )

    def run(self, catalogue: Catalogue, *, catch_up_seconds: float = 2) -> Results:
        """Returns one page of matches. An unfinished index is first worked on for a moment."""
        results = catalogue.read(partial(self._results, catalogue))
        if results.indexed == results.parsed == 1:
            return results
        catch_up(catalogue, _backfills_worth_waiting_for(catalogue), catch_up_seconds)
        # Even if this did nothing, another process may have finished the index meanwhile.
        return catalogue.read(partial(self._results, catalogue))

    def run_whole(self, catalogue: Catalogue) -> Results:
        """Returns one page of matches, or raises Busy if the index is unfinished.

        It is for programs, which would take partial results for complete ones.
        """
        results = self.run(catalogue)
        if results.indexed < 1:
            raise Busy(f"the search index is {results.indexed:.0%} built; try again later")
        return results

    def every_match(self, catalogue: Catalogue, *, files: bool) -> Iterator[list[dict[str, Any]]]:
        """Yields all matches, a page at a time, in the order in which they were stored."""
        self.require_index(catalogue)
        after_id = 0
        while page := catalogue.read(partial(self._matches_after, after_id, files)):
            after_id = page[-1]["id"]
            yield [with_magnet(row, catalogue) for row in page]

    def require_index(self, catalogue: Catalogue) -> None:
        """Raises Busy if the search needs a part of the index that is unfinished."""
        has_terms = self.query and self.query.has_terms
        needs_index = has_terms or self.filters.needs_releases or self.filters.needs_labels
        if needs_index and self.run(catalogue).indexed < 1:
            raise Busy("the search index is not yet whole; `infoant migrate` finishes it")

    def conditions(self, connection: Connection, *, filters_a_hash: bool = False) -> Conditions:
        """Returns the SQL conditions for a match. A hash usually overrides the filters."""
        filters = list(chain(*self.filters.conditions().values()))
        if self.infohash and (found := torrent_id(connection, self.infohash)):
            return [torrent.c.id == found, *(filters if filters_a_hash else ())]
        if not self.query:
            return [false()]
        return filters + Matcher(connection, TORRENTS).on_subject(self.query, or_exact=True)

    def _matches_after(
        self, after_id: int, files: bool, connection: Connection
    ) -> list[dict[str, Any]]:
        """Returns the page of matches whose ids follow `after_id`."""
        ids = page_of_ids(connection, after_id, *self.conditions(connection))
        rows = read_torrents(connection, ids)
        return with_files(connection, rows) if files else rows

    def _results(self, catalogue: Catalogue, connection: Connection) -> Results:
        end = self.offset + self.limit
        query = Query()
        found = Matches([], 0)
        pending = pending_backfills(connection)
        by_hash = torrent_id(connection, self.infohash) if self.infohash else None
        if by_hash:
            offered = select(torrent.c.id).where(
                torrent.c.id == by_hash, *self.filters.withholding()
            )
            if connection.scalar(offered):
                found = Matches([by_hash], 1)
        elif self.query:
            query = self.query
            has_index = not (RELEASES_BACKFILL in pending and uses_postings(connection))
            found = find_torrents(
                connection, query, self.filters, self.order, end + 1, can_use_index=has_index
            )
        rows = read_torrents(connection, found.ids[self.offset : end])
        rows = [with_magnet(row, catalogue) for row in rows]
        is_by_words = bool(self.query and not by_hash)
        needs = {
            WORDS_BACKFILL: is_by_words,
            RELEASES_BACKFILL: is_by_words and self.filters.needs_releases,
            LABELS_BACKFILL: self.filters.needs_labels,
        }
        done = {name: _share_done(pending.get(name)) for name in needs}
        return Results(
            torrents=with_matched_files(connection, query, rows),
            more=len(found.ids) > end,
            indexed=min((done[name] for name in needs if needs[name]), default=1),
            total=found.total,
            parsed=min(done[RELEASES_BACKFILL], done[LABELS_BACKFILL]) if is_by_words else 1,
        )


def with_magnet(row: dict[str, Any], catalogue: Catalogue) -> dict[str, Any]:
    """Returns a torrent's row with its magnet link added."""
    trackers = trackers_for(row, catalogue)
    return row | {"magnet": magnet_link(row["infohash"], row["infohash_v2"], row["name"], trackers)}


def trackers_for(row: dict[str, Any], catalogue: Catalogue) -> Sequence[str]:
    """Returns the trackers to hand out with a torrent. A private one must reach only its own."""
    return () if row["private"] else catalogue.settings.magnet_trackers


def _backfills_worth_waiting_for(catalogue: Catalogue) -> list[Backfill]:
    """Returns the pending backfills that a search should help with before it answers."""
    # Imported here because they load the rules, which only an unfinished index needs.
    from infoant.torrents.labelling import labels_backfill
    from infoant.torrents.releases import FILL_RELEASES, INDEX_WORDS
    from infoant.torrents.rules import load_rules

    pending = catalogue.read(pending_backfills)
    soon_done = {name for name, at in pending.items() if at.until_id - at.after_id <= _SOON_DONE}
    backfills = [INDEX_WORDS] if WORDS_BACKFILL in pending else []
    if RELEASES_BACKFILL in soon_done:
        backfills.append(FILL_RELEASES)
    if LABELS_BACKFILL in soon_done:
        backfills.append(labels_backfill(load_rules(catalogue.settings.rules)))
    return backfills


def _share_done(place: Position | None) -> float:
    """Returns how far a backfill has come, from 0 to 1. One that is not pending is done."""
    return place.after_id / place.until_id if place else 1
