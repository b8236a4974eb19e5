"""Deletes the torrents that a search selects, for the command, a watch and the console."""

import hashlib
from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field
from sqlalchemy import Connection, Row, select

from infoant.api.search import Search
from infoant.api.search_request import FILTERS, SearchRequest
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.pools import Catalogues
from infoant.catalogue.tables import torrent, utc_now
from infoant.core.errors import BadParameter
from infoant.core.request_model import Input, Naming, NotNegative, Parameter
from infoant.core.settings.values import read_seconds
from infoant.search.matched_files import with_matched_files
from infoant.search.matching import among
from infoant.search.query import Query
from infoant.torrents.sources.archive import Archive, open_archive
from infoant.torrents.storage.inserting import find_known
from infoant.torrents.storage.reads import read_torrents
from infoant.torrents.storage.stored import PAGE, delete_torrents, last_id

_IDS_AT_ONCE = 20_000  # that one query looks through, so that none holds a connection for long
_LONGEST_SECONDS = 100 * 365 * 86_400

Progress = Callable[[int], None]
DeletedRow = Row[*tuple[Any, ...]]


def _with_a_unit(value: object) -> object:
    # A bare 180 that was meant as days would delete nearly everything.
    if not str(value).strip()[-1:].isalpha():
        raise ValueError("needs a unit, as in 180d or 26w")
    if str(value).strip()[-1:].lower() == "m" and not str(value).strip()[-2:].isalpha():
        raise ValueError("could mean minutes or months; write hours, days or weeks, as in 180d")
    return read_seconds(value)


def _as_several(value: object) -> Sequence[object]:
    return value if isinstance(value, list | tuple) else [value]


class PruneRequest(SearchRequest):
    """A search whose matches are to be deleted."""

    not_seen_for: Annotated[
        float | None,
        BeforeValidator(_with_a_unit),
        Field(gt=0, le=_LONGEST_SECONDS),
        Parameter(
            Input.TEXT, "Not seen for", "No request has named it for so long.", "TIME", "180d"
        ),
    ] = None
    max_seeders: Annotated[
        NotNegative | None,
        Field(lt=2**31),
        Parameter(Input.LIMIT, "Seeders at most", "Counted, with at most so many seeders."),
    ] = None

    @classmethod
    def read(cls, values: Mapping[str, object], name_of: Naming) -> Self:
        """Raises BadParameter also if the request would select every torrent."""
        for name, value in values.items():
            # An unset variable in a script must not widen what is deleted.
            if name != "query" and any(not str(each).strip() for each in _as_several(value)):
                raise BadParameter(name_of(name), "is empty; leave it out, or give it a value")
        request = super().read(values, name_of)
        if all(getattr(request, name) in (None, "", ()) for name in ("query", *PRUNE_FILTERS)):
            example = name_of("not_seen_for")
            raise BadParameter("prune", f"needs words or a filter, such as {example}")
        return request

    @classmethod
    def of_watch(cls, table: Mapping[str, object]) -> Self:
        """Returns the request in a watch's `prune`. Raises BadParameter."""
        fields = {"words": "query"} | {name: name for name in ("query", *PRUNE_FILTERS)}
        values: dict[str, object] = {}
        for key, value in table.items():
            field = fields.get(key.replace("-", "_"))
            if not field:
                raise BadParameter(
                    "prune", f"{key} is not one of words, {', '.join(PRUNE_FILTERS)}"
                )
            values[field] = " ".join(map(str, value)) if isinstance(value, list) else str(value)
        return cls.read(values, lambda field: "prune." + ("words" if field == "query" else field))


PRUNE_FILTERS = (*FILTERS, "not_seen_for", "max_seeders")


class Pruning:
    """Finds a request's matches, and then deletes those and no others."""

    def __init__(self, catalogue: Catalogue, request: PruneRequest) -> None:
        self.ids = array("q")
        self._hashes = hashlib.sha256()
        self.last_id = catalogue.read(last_id)
        self._catalogue = catalogue
        search = Search.of(request)
        unseen = request.not_seen_for
        filters = replace(
            search.filters,
            last_seen_before=utc_now() - timedelta(seconds=unseen) if unseen else None,
            max_seeders=request.max_seeders,
        )
        self._search = replace(search, filters=filters)

    @property
    def digest(self) -> str:
        """A digest of the matches' hashes. Their ids would not do, since SQLite reuses those."""
        return self._hashes.hexdigest()

    def look(self, progress: Progress = lambda _: None) -> None:
        """Fills `ids`. `progress` gets the id that has been reached. Raises Busy."""
        self._search.require_index(self._catalogue)
        for after_id in range(0, self.last_id, _IDS_AT_ONCE):
            for row in self._catalogue.read(partial(self._matches_after, after_id)):
                self.ids.append(row.id)
                self._hashes.update(row.infohash.encode())
            progress(min(after_id + _IDS_AT_ONCE, self.last_id))

    def describe(self, ids: Sequence[int]) -> list[dict[str, Any]]:
        """Returns the rows of some of the matches, each with the file that the words matched."""
        query = self._search.query or Query()
        return self._catalogue.read(
            lambda db: with_matched_files(db, query, read_torrents(db, list(ids)))
        )

    def delete(self, catalogues: Catalogues, progress: Progress = lambda _: None) -> int:
        """Deletes those of `ids` that still match, and returns how many that were.

        All catalogues share the archive, so a file stays if one of `catalogues` has its torrent.
        """
        archive = open_archive(self._catalogue.settings)
        sharing = catalogues.local_and_own() if archive and self.ids else []
        deleted = 0
        for start in range(0, len(self.ids), PAGE):
            ids = self.ids[start : start + PAGE]
            rows = self._catalogue.write(partial(self._delete_page, ids))
            if archive:
                _remove_unused(archive, rows, sharing)
            deleted += len(rows)
            progress(start + len(ids))
        return deleted

    def _matches_after(self, after_id: int, connection: Connection) -> Sequence[Row[int, str]]:
        in_range = torrent.c.id.between(after_id + 1, after_id + _IDS_AT_ONCE)
        matches = self._search.conditions(connection, filters_a_hash=True)
        query = select(torrent.c.id, torrent.c.infohash).where(in_range, *matches)
        return connection.execute(query.order_by(torrent.c.id)).all()

    def _delete_page(self, ids: Sequence[int], connection: Connection) -> Sequence[DeletedRow]:
        # A torrent may have been asked for, or counted, since it was found.
        matches = self._search.conditions(connection, filters_a_hash=True)
        query = select(*torrent.c["id", "infohash", "infohash_v2", "verified"])
        rows = connection.execute(query.where(among(torrent.c.id, ids), *matches)).all()
        delete_torrents(connection, [row.id for row in rows])
        return rows


def _remove_unused(
    archive: Archive, rows: Sequence[DeletedRow], catalogues: Sequence[Catalogue]
) -> None:
    """Deletes the files of these deleted torrents, except those that one of `catalogues` has."""
    # An unverified row has no file of its own. One with its hash is another catalogue's.
    unused = {row.infohash: row.infohash_v2 for row in rows if row.verified}
    for catalogue in catalogues:
        known = catalogue.read(partial(find_known, hashes=list(unused))) if unused else {}
        unused = {v1: v2 for v1, v2 in unused.items() if not (v1 in known and known[v1].verified)}
    archive.remove(*unused.keys(), *unused.values())
