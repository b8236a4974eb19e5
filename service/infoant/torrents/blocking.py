"""Finds the stored torrents that new blocks match, and removes them for good."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from infoant.catalogue.catalogue import Catalogue
from infoant.search.keywords import Terms
from infoant.torrents.sources.archive import Archive
from infoant.torrents.storage.blocks import (
    HASH,
    Block,
    add_blocks,
    lift_blocks,
    list_blocks,
    stored_blocks,
)
from infoant.torrents.storage.stored import (
    PAGE,
    StoredTorrent,
    delete_torrents,
    last_id,
    page_after,
    with_hashes,
    with_ids,
)

T = TypeVar("T")

# Ids are given out before their rows commit, so the second look starts this far back.
_IDS_IN_FLIGHT = 10_000


class Blocking:
    """A set of hashes and keywords to block, or to lift, in one catalogue."""

    def __init__(
        self,
        catalogue: Catalogue,
        hashes: Sequence[str],
        keywords: Sequence[str],
        *,
        added_by: str | None = None,
    ) -> None:
        self._added_by = added_by
        self._catalogue = catalogue
        self._hashes = hashes
        self._keywords = keywords
        self._blocks = [*map(Block.of_hash, hashes), *map(Block.of_keyword, keywords)]
        self._matches: dict[int, StoredTorrent] = {}
        self.last_id = catalogue.read(last_id)

    @classmethod
    def of_listed(cls, catalogue: Catalogue) -> "Blocking":
        """The blocks that the catalogue has already, which a copy may have brought."""
        listed = catalogue.read(list_blocks)
        hashes = [each["value"] for each in listed if each["kind"] == HASH]
        return cls(catalogue, hashes, [each["value"] for each in listed if each["kind"] != HASH])

    @classmethod
    def of_blocks(cls, catalogue: Catalogue, blocks: Sequence[Block]) -> "Blocking":
        """Blocks that were stored once, to be put back with their makers and times."""
        hashes = [each.id for each in blocks if each.kind == HASH]
        blocking = cls(catalogue, hashes, [each.value for each in blocks if each.kind != HASH])
        blocking._blocks = list(blocks)
        return blocking

    def stored_blocks(self) -> list[Block]:
        """Returns the rows that `lift` would delete."""
        return self._catalogue.read(partial(stored_blocks, blocks=self._blocks))

    def is_in_force(self) -> bool:
        """Returns whether every one of the blocks exists already."""
        return {each.id for each in self._blocks} <= {each.id for each in self.stored_blocks()}

    def describe(self, ids: Sequence[int]) -> list[dict[str, str | None]]:
        """Returns some of the matches, each with the file in which a keyword was found."""
        terms = Terms(self._keywords)
        return [
            {"infohash": each.infohash, "name": each.name, "matched_file": _file_with(terms, each)}
            for each in self._catalogue.read(partial(with_ids, ids=ids))
        ]

    def look(
        self, progress: Callable[[int], None] = lambda _: None, after_id: int = 0
    ) -> list[StoredTorrent]:
        """The torrents that would be deleted. A keyword takes a scan of the whole catalogue."""
        for some in _pages(self._hashes):
            self._note(self._catalogue.read(partial(with_hashes, hashes=some)))
        terms = Terms(self._keywords)
        while self._keywords:
            page = self._catalogue.read(partial(page_after, after_id=after_id))
            if not page:
                break
            self._note([one for one in page if terms.occur_in(one.raw_names)])
            after_id = page[-1].id
            progress(after_id)
        return list(self._matches.values())

    def enforce(self, archive: Archive | None) -> list[StoredTorrent]:
        """Adds the blocks, and deletes what they match, even if that was stored a moment ago.

        Call `look` first.
        """
        named = {each[:40] for each in self._hashes}
        twins = [
            Block.of_hash(each, known_as=match.infohash)
            for match in self._matches.values()
            if match.infohash_v2 and named & {match.infohash, match.infohash_v2[:40]}
            for each in (match.infohash, match.infohash_v2)
        ]
        new = {each.id: each._replace(added_by=self._added_by) for each in (*self._blocks, *twins)}
        # A block that is put back already has its time, and keeps that and its maker.
        new |= {each.id: each for each in self._blocks if each.added_at}
        for blocks in _pages(list(new.values())):
            self._catalogue.write(partial(add_blocks, blocks=blocks))
        doomed = self.look(after_id=max(self.last_id - _IDS_IN_FLIGHT, 0))
        if archive:
            archive.remove(
                *self._hashes,
                *(name for each in doomed for name in (each.infohash, each.infohash_v2)),
            )
        for ids in _pages([each.id for each in doomed]):
            self._catalogue.write(partial(delete_torrents, ids=ids))
        return doomed

    def lift(self) -> int:
        """Returns how many of the blocks there were."""
        return sum(
            self._catalogue.write(partial(lift_blocks, blocks=some))
            for some in _pages(self._blocks)
        )

    def _note(self, matches: list[StoredTorrent]) -> None:
        self._matches |= {each.id: replace(each, files=[], adverts=[]) for each in matches}


def _file_with(terms: Terms, torrent: StoredTorrent) -> str | None:
    """Returns the first path that has one of the terms, unless the torrent's name has one."""
    if terms.occur_in([torrent.raw_name]):
        return None
    paths = (path for _, path, _ in torrent.raw_files)
    return next((path for path in paths if terms.occur_in(["", path])), None)


def _pages(values: Sequence[T]) -> Iterator[Sequence[T]]:
    return (values[start : start + PAGE] for start in range(0, len(values), PAGE))
