"""The search behind the command, the SOAP operation and the console."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Connection, false, select

from infoant.catalogue.backfills import (
    RELEASES,
    SEARCH,
    Position,
    advance_backfill,
    pending_backfills,
)
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.checks import may_write
from infoant.catalogue.postings import uses_postings
from infoant.catalogue.reads import page_of_ids, read_torrents, torrent_id, with_files
from infoant.catalogue.records import KINDS, RELEASE_NUMBERS
from infoant.catalogue.tables import torrent
from infoant.errors import Busy
from infoant.rules import CATEGORIES, LANGUAGES
from infoant.search import parameters
from infoant.search.filters import Filters
from infoant.search.finder import Found, find_torrents
from infoant.search.matched_files import with_matched_files
from infoant.search.matching import TORRENTS, Matcher
from infoant.search.query import Order, Query
from infoant.torrents.infohash import magnet_link
from infoant.torrents.releases import fill_page
from infoant.util.validation import one_of, page

PAGE_SIZE = 20
MAX_PAGE_SIZE = 1000
FILTERS = (  # as `Search.read` names them
    *("category", "language", "min_size", "max_size", "since", "until"),
    *("kind", *RELEASE_NUMBERS),
)

_SOON_DONE = 5000  # torrents; a longer pass for release fields is not worth a search's time


class Results(NamedTuple):
    torrents: list[dict[str, Any]]
    more: bool
    indexed: float  # below 1 while the torrents from before an upgrade are being indexed
    total: int = 0  # see `Found`
    parsed: float = 1  # the same as `indexed`, for their release fields and other spellings


@dataclass(frozen=True)
class Search:
    query: Query | None  # None if the words can match nothing
    infohash: str | None
    filters: Filters
    order: Order
    offset: int
    limit: int

    @classmethod
    def read(
        cls,
        text: str,
        *,
        category: str = "",
        language: str = "",
        min_size: str = "",
        max_size: str = "",
        since: str = "",
        until: str = "",
        kind: str = "",
        year: str = "",
        season: str = "",
        episode: str = "",
        resolution: str = "",
        order: str = "",
        offset: int | None = None,
        limit: int | None = None,
    ) -> "Search":
        """From values as people type them. Raises BadParameter, with the name in the WSDL."""
        filters = Filters(
            one_of("category", category, CATEGORIES),
            one_of("language", language, LANGUAGES),
            parameters.size("minSize", min_size),
            parameters.size("maxSize", max_size),
            parameters.moment("since", since, end=False),
            parameters.moment("until", until, end=True),
            one_of("kind", kind, KINDS),
            parameters.number("year", year),
            parameters.number("season", season),
            parameters.number("episode", episode),
            parameters.resolution(resolution),
        )
        return cls(
            parameters.query(text := text.strip()),
            parameters.infohash(text),
            filters,
            Order(one_of("order", order, list(Order)) or Order.RELEVANCE),
            *page(offset, limit, usual=PAGE_SIZE, most=MAX_PAGE_SIZE),
        )

    def run(self, catalogue: Catalogue, *, catch_up: float = 2) -> Results:
        """First spends up to `catch_up` seconds on an index that is still being built."""
        give_up_at = time.monotonic() + catch_up
        results = catalogue.read(self._results)
        if results.indexed == results.parsed == 1 or not catalogue.read(_due_backfill):
            return results
        while (
            may_write(catalogue)
            and time.monotonic() < give_up_at
            and catalogue.write(_index_a_page)
        ):
            pass
        return catalogue.read(self._results)

    def run_whole(self, catalogue: Catalogue) -> Results:
        """For programs, which would take a part of the results for the whole. Raises Busy."""
        if (results := self.run(catalogue)).indexed < 1:
            raise Busy(f"the search index is {results.indexed:.0%} built; try again later")
        return results

    def every_match(self, catalogue: Catalogue, *, files: bool) -> Iterator[list[dict[str, Any]]]:
        """A page at a time, in the order in which they were stored."""
        needs_index = (self.query and self.query.has_terms) or self.filters.needs_releases
        if needs_index and self.run(catalogue).indexed < 1:
            raise Busy("the search index is not yet whole; `infoant migrate` finishes it")
        after_id = 0
        while page := catalogue.read(partial(self._matches_after, after_id, files)):
            after_id = page[-1]["id"]
            yield list(map(with_magnet, page))

    def _matches_after(
        self, after_id: int, files: bool, connection: Connection
    ) -> list[dict[str, Any]]:
        conditions = list(chain(*self.filters.conditions().values()))
        if self.infohash and (found := torrent_id(connection, self.infohash)):
            conditions = [torrent.c.id == found]
        elif self.query:
            conditions += Matcher(connection, TORRENTS).on_subject(self.query, or_exact=True)
        else:
            conditions = [false()]
        rows = read_torrents(connection, page_of_ids(connection, after_id, *conditions))
        return with_files(connection, rows) if files else rows

    def _results(self, connection: Connection) -> Results:
        end, query, found = self.offset + self.limit, Query(), Found([], 0)
        pending = {}
        if self.infohash and (by_hash := torrent_id(connection, self.infohash)):
            is_private = select(torrent.c.private).where(torrent.c.id == by_hash)
            if not (self.filters.only_public and connection.scalar(is_private)):
                found = Found([by_hash], 1)
        elif self.query:
            query, pending = self.query, pending_backfills(connection)
            has_index = not (RELEASES in pending and uses_postings(connection))
            found = find_torrents(
                connection, query, self.filters, self.order, end + 1, can_use_index=has_index
            )
        rows = list(map(with_magnet, read_torrents(connection, found.ids[self.offset : end])))
        indexed, parsed = (_share_done(pending.get(name)) for name in (SEARCH, RELEASES))
        return Results(
            with_matched_files(connection, query, rows),
            len(found.ids) > end,
            min(indexed, parsed) if self.filters.needs_releases else indexed,
            found.total,
            parsed,
        )


def with_magnet(row: dict[str, Any]) -> dict[str, Any]:
    return row | {"magnet": magnet_link(row["infohash"], row["infohash_v2"], row["name"])}


def _due_backfill(connection: Connection) -> str | None:
    pending = pending_backfills(connection)
    if SEARCH in pending:
        return SEARCH
    place = pending.get(RELEASES)
    return RELEASES if place and place.until_id - place.after_id <= _SOON_DONE else None


def _index_a_page(connection: Connection) -> bool:
    """False when nothing is left to do."""
    if name := _due_backfill(connection):
        advance_backfill(connection, name, fill_page)
    return name is not None


def _share_done(place: Position | None) -> float:
    return place.after_id / place.until_id if place else 1
