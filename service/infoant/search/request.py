"""The search behind the command, the SOAP operation and the console."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Connection, false

from infoant.catalogue.backfills import SEARCH, advance_backfill, pending_backfills
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.checks import may_write
from infoant.catalogue.reads import page_of_ids, read_torrents, torrent_id, with_files
from infoant.catalogue.search_index import reindex
from infoant.catalogue.tables import torrent
from infoant.errors import BadParameter, Busy
from infoant.rules import CATEGORIES, LANGUAGES
from infoant.search.finder import conditions_of, find_torrents, text_test
from infoant.search.indexes import TORRENTS
from infoant.search.query import Filters, Order, Query
from infoant.torrents.infohash import magnet_link, parse_infohash
from infoant.util.validation import one_of, page

PAGE_SIZE = 20
MAX_PAGE_SIZE = 1000
MAX_WORDS = 200

_SIZE = re.compile(r"(\d{1,19}(?:\.\d{0,9})?|\.\d{1,9})\s*(?:([kmgtp])i?)?b?")
_AROUND_A_HASH = re.compile(r"^\W{0,9}(?:urn:btih:)?|(?:\.torrent)?\W{0,9}$", re.IGNORECASE)
_LARGEST = 2**63 - 1


class Results(NamedTuple):
    torrents: list[dict[str, Any]]
    more: bool
    indexed: float  # below 1 while the torrents from before an upgrade are being indexed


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
        order: str = "",
        offset: int | None = None,
        limit: int | None = None,
    ) -> "Search":
        """From values as people type them. Raises BadParameter, with the name in the WSDL."""
        filters = Filters(
            one_of("category", category, CATEGORIES),
            one_of("language", language, LANGUAGES),
            _size("minSize", min_size),
            _size("maxSize", max_size),
            _moment("since", since, end=False),
            _moment("until", until, end=True),
        )
        return cls(
            _query(text := text.strip()),
            parse_infohash(_AROUND_A_HASH.sub("", text)),
            filters,
            Order(one_of("order", order, list(Order)) or Order.RELEVANCE),
            *page(offset, limit, usual=PAGE_SIZE, most=MAX_PAGE_SIZE),
        )

    def run(self, catalogue: Catalogue, *, catch_up: float = 2) -> Results:
        """First spends up to `catch_up` seconds on an index that is still being built."""
        give_up_at = time.monotonic() + catch_up
        results = catalogue.read(self._results)
        if results.indexed == 1 or not may_write(catalogue):
            return results
        while time.monotonic() < give_up_at and catalogue.write(_index_a_page):
            pass
        return catalogue.read(self._results)

    def every_match(self, catalogue: Catalogue, *, files: bool) -> Iterator[list[dict[str, Any]]]:
        """A page at a time, in the order in which they were stored."""
        if self.query and self.query.length and self.run(catalogue).indexed < 1:
            raise Busy("the search index is not yet whole; `infoant migrate` finishes it")
        after_id = 0
        while page := catalogue.read(partial(self._matches_after, after_id, files)):
            after_id = page[-1]["id"]
            yield list(map(with_magnet, page))

    def _matches_after(
        self, after_id: int, files: bool, connection: Connection
    ) -> list[dict[str, Any]]:
        conditions = list(chain(*conditions_of(self.filters).values()))
        if self.infohash and (found := torrent_id(connection, self.infohash)):
            conditions = [torrent.c.id == found]
        else:
            conditions += text_test(connection, TORRENTS, self.query) if self.query else [false()]
        rows = read_torrents(connection, page_of_ids(connection, after_id, *conditions))
        return with_files(connection, rows) if files else rows

    def _results(self, connection: Connection) -> Results:
        end = self.offset + self.limit
        if self.infohash and (found := torrent_id(connection, self.infohash)):
            ids, indexed = [found], 1.0
        else:
            indexed = _indexed(connection)
            ids = (
                find_torrents(connection, self.query, self.filters, self.order, end + 1)
                if self.query
                else []
            )
        torrents = read_torrents(connection, ids[self.offset : end])
        return Results(list(map(with_magnet, torrents)), len(ids) > end, indexed)


def with_magnet(row: dict[str, Any]) -> dict[str, Any]:
    return row | {"magnet": magnet_link(row["infohash"], row["infohash_v2"], row["name"])}


def _index_a_page(connection: Connection) -> bool:
    return advance_backfill(connection, SEARCH, reindex) is not None


def _indexed(connection: Connection) -> float:
    place = pending_backfills(connection).get(SEARCH)
    return place.after_id / place.until_id if place else 1


def _query(text: str) -> Query | None:
    if text.lower().startswith("magnet:?"):
        return None
    query = Query.parse(text)
    if query.length > MAX_WORDS:
        raise BadParameter("query", f"has more than {MAX_WORDS} words")
    return query if query.length or not text else None


def _size(parameter: str, text: str) -> int | None:
    if not (text := text.strip().lower()):
        return None
    if not (match := _SIZE.fullmatch(text)):
        raise BadParameter(parameter, "is not a size like 1500, 700M or 4.7GB")
    return min(int(Decimal(match[1]) * 1024 ** " kmgtp".index(match[2] or " ")), _LARGEST)


def _moment(parameter: str, text: str, *, end: bool) -> datetime | None:
    """Parses a date or time, to UTC. With `end`, gives the first moment after it."""
    if not (text := text.strip()):
        return None
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo:
            moment = moment.astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        raise BadParameter(
            parameter, "is not a date like 2024-05-31 or 2024-05-31T18:00Z"
        ) from None
    length = timedelta(days=1) if len(text) <= len(str(date.max)) else timedelta(milliseconds=1)
    return min(moment, datetime.max - 2 * length) + length if end else moment
