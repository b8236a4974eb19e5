"""Searches the page records that site crawls have stored."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, exists, false, func

from infoant.api.search import Search
from infoant.api.search_request import RecordSearchRequest
from infoant.catalogue.backfills import catch_up, pending_backfills
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import page_record, page_search
from infoant.core.errors import Busy
from infoant.core.masking.records import RecordMask
from infoant.core.request_model import Naming
from infoant.search.finder import Choice, Finder, Matches
from infoant.search.matching import RECORDS, Conditions, Matcher
from infoant.search.query import Order
from infoant.sites.records.reads import PAGES, read_indexed_records, records_after, share_indexed

_CATCH_UP_SECONDS = 2
_SAME_RECORD = page_search.c.url_hash == page_record.c.url_hash


class RecordResults(NamedTuple):
    """One page of records. The other fields are as in `Results`."""

    records: list[dict[str, Any]]
    more: bool
    indexed: float
    total: int


@dataclass(frozen=True)
class RecordSearch:
    """A search among page records. Its dates bound when a record last changed, went or returned."""

    search: Search

    @classmethod
    def read(cls, text: str, *, name_of: Naming, **options: object) -> "RecordSearch":
        """Returns the search for `text`, as `Search.read` does. Raises BadParameter."""
        return cls(Search.of(RecordSearchRequest.read({"query": text, **options}, name_of)))

    def run(self, catalogue: Catalogue) -> RecordResults:
        """Returns one page of matches, without the records that are gone.

        If the index is unfinished, it first works on that for a moment.
        """
        _finish_index(catalogue, _CATCH_UP_SECONDS)
        return catalogue.read(self._results)

    def every_match(self, catalogue: Catalogue) -> Iterator[list[dict[str, Any]]]:
        """Yields all matches, a page at a time. Without words, those that are gone are included."""
        _finish_index(catalogue, math.inf)
        # Until the backfill has passed them, an earlier release's records may hold keys.
        if catalogue.read(_indexed) < 1:
            raise Busy("the records are not yet up to date; `infoant migrate` finishes that")
        records, after = catalogue.read(partial(self._matches_after, ""))
        while records:
            yield records
            records, after = catalogue.read(partial(self._matches_after, after))

    @property
    def _has_words(self) -> bool:
        return not self.search.query or self.search.query.has_terms

    def _results(self, connection: Connection) -> RecordResults:
        query = self.search.query
        end = self.search.offset + self.search.limit
        ids, total = Matches([], 0)
        if query:
            in_time: Conditions = [exists().where(_SAME_RECORD, each) for each in self._times()]
            choice = Choice(query, {page_search.c.url_hash: in_time})
            finder = Finder(connection, RECORDS, choice, [page_search.c.id])
            ids, total = finder.first(end + 1, by_relevance=self.search.order == Order.RELEVANCE)
        records = read_indexed_records(connection, ids[self.search.offset : end])
        indexed = _indexed(connection)
        if indexed < 1:  # the backfill may not have masked these yet
            records = RecordMask().value(records)
        return RecordResults(records, len(ids) > end, indexed, total)

    def _matches_after(
        self, after: str, connection: Connection
    ) -> tuple[list[dict[str, Any]], str]:
        """Returns the page of matches after the key `after`, and the next page's key."""
        conditions = self._times()
        query = self.search.query
        if self._has_words:
            words = Matcher(connection, RECORDS).on_words(query) if query else [false()]
            conditions.append(exists().where(_SAME_RECORD, *words))
        return records_after(connection, after, *conditions)

    def _times(self) -> list[ColumnElement[bool]]:
        """Returns the SQL conditions for the search's dates."""
        filters = self.search.filters
        moment = func.coalesce(*page_record.c["gone_at", "returned_at", "changed_at"])
        since = [moment >= filters.since] if filters.since else []
        return since + ([moment < filters.before] if filters.before else [])


def _indexed(connection: Connection) -> float:
    """Returns the share of the records that the index covers, from 0 to 1."""
    position = pending_backfills(connection).get(PAGES)
    return share_indexed(position.after_id) if position else 1


def _finish_index(catalogue: Catalogue, seconds: float) -> None:
    """Spends up to `seconds` on the records that an upgrade has left to index."""
    # Imported here because it loads the crawler, which a search of torrents does not need.
    from infoant.sites.records.backfills import page_backfills

    catch_up(catalogue, page_backfills(catalogue), seconds)
