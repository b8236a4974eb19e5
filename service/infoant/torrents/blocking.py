"""Finds the stored torrents that new blocks match, and removes them for good."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from infoant.catalogue.catalogue import Catalogue
from infoant.search.keywords import Terms
from infoant.torrents.sources.archive import Archive
from infoant.torrents.storage.blocks import HASH, Block, add_blocks, lift_blocks, list_blocks
from infoant.torrents.storage.stored import (
    PAGE,
    StoredTorrent,
    delete_torrents,
    last_id,
    page_after,
    with_hashes,
)

T = TypeVar("T")

# Ids are given out before their rows commit, so the second look starts this far back.
_IDS_IN_FLIGHT = 10_000


class Blocking:
    """A set of hashes and keywords to block, or to lift, in one catalogue."""

    def __init__(
        self, catalogue: Catalogue, hashes: Sequence[str], keywords: Sequence[str]
    ) -> None:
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
        """Adds the blocks, and deletes what they match, even if it came since `look`.

        Call that first.
        """
        named = {each[:40] for each in self._hashes}
        twins = [
            Block.of_hash(each, known_as=match.infohash)
            for match in self._matches.values()
            if match.infohash_v2 and named & {match.infohash, match.infohash_v2[:40]}
            for each in (match.infohash, match.infohash_v2)
        ]
        for blocks in _pages(list({each.id: each for each in [*self._blocks, *twins]}.values())):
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


def _pages(values: Sequence[T]) -> Iterator[Sequence[T]]:
    return (values[start : start + PAGE] for start in range(0, len(values), PAGE))
