"""Applies the rules to torrents that are already stored."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

from sqlalchemy import Connection

from infoant.catalogue.backfills import (
    CLASSIFY,
    RELEASES,
    SEARCH,
    Position,
    advance_backfill,
    begin_backfill,
)
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.records import VIDEO
from infoant.catalogue.stored import StoredTorrent, delete_torrents, revise
from infoant.rules import Rules
from infoant.torrents.archive import Archive
from infoant.torrents.releases import fill_page, write_derived

_RECLASSIFY = "reclassify "
# If the stored files hold less of a torrent's bytes than this, they are too few to judge by.
_ENOUGH_OF_THE_BYTES = 0.9

PassProgress = Iterator[tuple[Position, Counter[str]]]


class Reclassifier:
    """Each pass yields, for each page, its position and the counts seen, changed and deleted."""

    def __init__(self, rules: Rules, archive: Archive | None) -> None:
        self._rules = rules
        self._archive = archive

    def reclassify(self, catalogue: Catalogue) -> PassProgress:
        """Goes on where an interrupted pass with the same rules stopped."""
        name = _RECLASSIFY + self._rules.digest
        catalogue.write(lambda db: begin_backfill(db, name, replacing=_RECLASSIFY))
        return _pages(catalogue, name, self._reclassify_page)

    def backfill(self, catalogue: Catalogue) -> PassProgress:
        """The passes that migrations asked for, if they are not over."""
        return chain(
            _pages(catalogue, CLASSIFY, self._reclassify_page),
            *(_pages(catalogue, name, _fill) for name in (SEARCH, RELEASES)),
        )

    def _reclassify_page(self, connection: Connection, page: list[StoredTorrent]) -> Counter[str]:
        refused, kept = [], []
        for old in page:
            if self._rules.refuse(old.raw_name, (file.raw_path for file in old.files)):
                refused.append(old)
            else:
                kept.append((old, self._redescribe(old)))
        changes = [(old, new) for old, new in kept if replace(new, release=old.release) != old]
        if self._archive:  # first, so that no file outlives the row by which it could be found
            self._archive.remove(*(each.infohash for each in refused))
        delete_torrents(connection, [each.id for each in refused])
        revise(connection, changes)
        write_derived(connection, [new for _, new in kept])
        return Counter(seen=len(page), changed=len(changes), deleted=len(refused))

    def _redescribe(self, old: StoredTorrent) -> StoredTorrent:
        truncated = sum(file.size for file in old.files) < _ENOUGH_OF_THE_BYTES * old.total_size
        files = [(file.position, file.raw_path, file.size) for file in old.files]
        new = self._rules.describe(
            old.raw_name, files, old.total_size, complete=len(files) == old.file_count
        )
        category = (truncated and old.category) or new.category
        is_unchanged = (new.name, category) == (old.name, old.category)
        release = new.release or (old.release if is_unchanged else None)
        return replace(
            old,
            name=new.name or old.infohash,
            category=category,
            language=new.language,
            files=new.files,
            release=release if category == VIDEO else None,
        )


def _pages(
    catalogue: Catalogue,
    name: str,
    process: Callable[[Connection, list[StoredTorrent]], Counter[str]],
) -> PassProgress:
    while step := catalogue.write(lambda db: advance_backfill(db, name, process)):
        yield step


def _fill(connection: Connection, page: list[StoredTorrent]) -> Counter[str]:
    fill_page(connection, page)
    return Counter(seen=len(page))
