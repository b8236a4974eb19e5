"""Applies the rules to torrents that are already stored."""

from collections import Counter
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from sqlalchemy import Connection

from infoant.catalogue.backfills import Backfill, PageDone, begin_backfill, run_backfills
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import VIDEO
from infoant.torrents.releases import FILL_RELEASES, INDEX_WORDS, write_derived
from infoant.torrents.rules import Rules
from infoant.torrents.sources.archive import Archive
from infoant.torrents.storage.stored import (
    StoredTorrent,
    delete_torrents,
    page_after,
    revise,
    torrent_backfill,
)

CLASSIFY = "classify"  # the backfill for torrents from before there were rules

_EXAMPLES = 20
_RECLASSIFY = "reclassify "
# If the stored files hold less of a torrent's bytes than this, they are too few to judge by.
_ENOUGH_OF_THE_BYTES = 0.9


@dataclass
class Deletions:
    """What a pass would delete for good, with a few examples in words."""

    ids: set[int] = field(default_factory=set)  # of all the torrents concerned
    torrents: int = 0
    files: int = 0  # the rows of advertising, in the torrents that stay
    refused: list[str] = field(default_factory=list)
    advertising: list[str] = field(default_factory=list)

    def note(self, old: StoredTorrent, new: StoredTorrent | None) -> None:
        """Counts what one torrent would lose. `new` is None if the rules refuse it."""
        if not _loses_rows(old, new):
            return
        self.ids.add(old.id)
        if not new:
            self.torrents += 1
            self.refused += [f"{old.infohash}  {old.name}"][: _EXAMPLES - len(self.refused)]
            return
        kept = {file.position for file in new.files}
        dropped = [
            f"{old.infohash}  {file.path}" for file in old.files if file.position not in kept
        ]
        self.files += len(dropped)
        self.advertising += dropped[: _EXAMPLES - len(self.advertising)]


class Reclassifier:
    """Passes over a catalogue with one set of rules. Each counts seen, changed and deleted."""

    def __init__(self, rules: Rules, archive: Archive | None) -> None:
        self._rules = rules
        self._archive = archive

    def preview(self, catalogue: Catalogue, progress: Callable[[int], None]) -> Deletions:
        """What `reclassify` would delete. It changes nothing."""
        deletions = Deletions()
        after_id = 0
        while page := catalogue.read(partial(page_after, after_id=after_id)):
            for old in page:
                deletions.note(old, self._reclassified(old))
            after_id = page[-1].id
            progress(after_id)
        return deletions

    def reclassify(
        self, catalogue: Catalogue, agreed: Container[int] | None = None
    ) -> Iterator[PageDone]:
        """Goes on where an interrupted pass with the same rules stopped.

        With `agreed`, only the torrents with those ids may be deleted or lose files.
        """
        name = _RECLASSIFY + self._rules.digest
        catalogue.write(lambda db: begin_backfill(db, name, replacing=_RECLASSIFY))
        treat = partial(self._reclassify_page, agreed=agreed)
        return run_backfills(catalogue, [torrent_backfill(name, treat)])

    @property
    def backfills(self) -> list[Backfill]:
        """The passes over torrents that migrations ask for."""
        return [torrent_backfill(CLASSIFY, self._reclassify_page), INDEX_WORDS, FILL_RELEASES]

    def _reclassify_page(
        self,
        connection: Connection,
        page: list[StoredTorrent],
        agreed: Container[int] | None = None,
    ) -> Counter[str]:
        """Applies the rules to one page of torrents, and returns the counts."""
        refused = []
        kept = []
        left = 0
        for old in page:
            new = self._reclassified(old)
            if agreed is not None and old.id not in agreed and _loses_rows(old, new):
                left += 1
            elif new:
                kept.append((old, new))
            else:
                refused.append(old)
        changes = [(old, new) for old, new in kept if replace(new, release=old.release) != old]
        if self._archive:  # first, so that no file outlives the row by which it could be found
            self._archive.remove(*(each.infohash for each in refused))
        delete_torrents(connection, [each.id for each in refused])
        revise(connection, changes)
        write_derived(connection, [new for _, new in kept])
        return Counter(seen=len(page), changed=len(changes), deleted=len(refused), left=left)

    def _reclassified(self, old: StoredTorrent) -> StoredTorrent | None:
        """The torrent as the rules describe it, or None if they refuse it."""
        if self._rules.refuse(old.raw_name, (file.raw_path for file in old.files)):
            return None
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


def _loses_rows(old: StoredTorrent, new: StoredTorrent | None) -> bool:
    return not new or len(new.files) < len(old.files)
