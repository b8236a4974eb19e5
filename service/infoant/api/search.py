"""The search behind the command, the SOAP operation and the console."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Connection, false, select

from infoant.catalogue.backfills import Backfill, Position, catch_up, pending_backfills
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import KINDS, RELEASE_NUMBERS, torrent
from infoant.core.errors import Busy
from infoant.core.yamlfile import one_of, page
from infoant.search import parameters
from infoant.search.filters import Filters
from infoant.search.finder import Matches, find_torrents
from infoant.search.matched_files import with_matched_files
from infoant.search.matching import TORRENTS, Matcher
from infoant.search.parameters import _AROUND_A_HASH
from infoant.search.postings import uses_postings
from infoant.search.query import Order, Query
from infoant.torrents.infohash import magnet_link, parse_infohash
from infoant.torrents.releases import FILL_RELEASES, INDEX_WORDS
from infoant.torrents.rules import CATEGORIES, LANGUAGES
from infoant.torrents.storage.reads import page_of_ids, read_torrents, torrent_id, with_files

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
    total: int = 0  # see `Matches`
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
            _infohash_in(text),
            filters,
            Order(one_of("order", order, list(Order)) or Order.RELEVANCE),
            *page(offset, limit, usual=PAGE_SIZE, most=MAX_PAGE_SIZE),
        )

    def run(self, catalogue: Catalogue, *, catch_up_seconds: float = 2) -> Results:
        """The results. It first spends a moment on an index that is still being built."""
        results = catalogue.read(self._results)
        if results.indexed == results.parsed == 1:
            return results
        backfills = catalogue.read(_backfills_worth_waiting_for)
        if not backfills:
            return results
        catch_up(catalogue, backfills, catch_up_seconds)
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
        end, query, found = self.offset + self.limit, Query(), Matches([], 0)
        pending = {}
        if self.infohash and (by_hash := torrent_id(connection, self.infohash)):
            is_private = select(torrent.c.private).where(torrent.c.id == by_hash)
            if not (self.filters.only_public and connection.scalar(is_private)):
                found = Matches([by_hash], 1)
        elif self.query:
            query, pending = self.query, pending_backfills(connection)
            has_index = not (FILL_RELEASES.name in pending and uses_postings(connection))
            found = find_torrents(
                connection, query, self.filters, self.order, end + 1, can_use_index=has_index
            )
        rows = list(map(with_magnet, read_torrents(connection, found.ids[self.offset : end])))
        indexed, parsed = (
            _share_done(pending.get(each.name)) for each in (INDEX_WORDS, FILL_RELEASES)
        )
        return Results(
            with_matched_files(connection, query, rows),
            len(found.ids) > end,
            min(indexed, parsed) if self.filters.needs_releases else indexed,
            found.total,
            parsed,
        )


def with_magnet(row: dict[str, Any]) -> dict[str, Any]:
    return row | {"magnet": magnet_link(row["infohash"], row["infohash_v2"], row["name"])}


def _backfills_worth_waiting_for(connection: Connection) -> list[Backfill]:
    pending = pending_backfills(connection)
    backfills = [INDEX_WORDS] if INDEX_WORDS.name in pending else []
    position = pending.get(FILL_RELEASES.name)
    if position and position.until_id - position.after_id <= _SOON_DONE:
        backfills.append(FILL_RELEASES)
    return backfills


def _share_done(place: Position | None) -> float:
    return place.after_id / place.until_id if place else 1


def _infohash_in(text: str) -> str | None:
    return parse_infohash(_AROUND_A_HASH.sub("", text))
