"""Applies the rules to torrents that are already stored."""

from collections import Counter
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from sqlalchemy import Connection

from infoant.catalogue.backfills import Backfill, PageDone, begin_backfill, run_backfills
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import join_labels, split_labels
from infoant.core.stages import run_alone
from infoant.torrents.labelling import labels_backfill
from infoant.torrents.reading import REFUSED, Skip, skip_for
from infoant.torrents.releases import FILL_RELEASES, INDEX_WORDS, current_release, write_derived
from infoant.torrents.rules import Rules
from infoant.torrents.rules.ruleset import are_too_few
from infoant.torrents.sources.archive import Archive
from infoant.torrents.storage.stored import (
    DERIVED_COLUMNS,
    StoredTorrent,
    delete_torrents,
    page_after,
    revise,
    torrent_backfill,
)

CLASSIFY = "classify"  # the backfill for torrents from before there were rules

_EXAMPLES = 20
_RECLASSIFY = "reclassify "


@dataclass
class Preview:
    """What a pass would change and delete, with a few examples of the deletions in words."""

    seen: int = 0
    changed: int = 0
    ids: set[int] = field(default_factory=set)  # of the torrents that would go, or lose files
    torrents: int = 0  # that would be deleted
    files: int = 0  # that would become advertising, in the torrents that stay
    refused: list[str] = field(default_factory=list)
    advertising: list[str] = field(default_factory=list)

    def note(self, old: StoredTorrent, new: StoredTorrent | Skip) -> None:
        """Counts what would become of one torrent."""
        self.seen += 1
        self.changed += isinstance(new, StoredTorrent) and _is_changed(old, new)
        if not _loses_rows(old, new):
            return
        self.ids.add(old.id)
        if isinstance(new, Skip):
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

    def preview(
        self,
        catalogue: Catalogue,
        progress: Callable[[int], None],
        show: Callable[[str], None] | None = None,
    ) -> Preview:
        """What `reclassify` would do. It changes nothing. `show` gets each change in words."""
        preview = Preview()
        after_id = 0
        while page := catalogue.read(partial(page_after, after_id=after_id)):
            for old in page:
                new = self._reclassified(old)
                preview.note(old, new)
                if show and (isinstance(new, Skip) or _is_changed(old, new)):
                    show(f"{old.infohash}  {old.name}: {_differences(old, new)}")
            after_id = page[-1].id
            progress(after_id)
        return preview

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
        # A backfill cannot ask the operator, so it deletes no torrent for its label.
        classify = torrent_backfill(CLASSIFY, partial(self._reclassify_page, skips=False))
        return [classify, INDEX_WORDS, FILL_RELEASES, labels_backfill(self._rules)]

    def _reclassify_page(
        self,
        connection: Connection,
        page: list[StoredTorrent],
        agreed: Container[int] | None = None,
        *,
        skips: bool = True,
    ) -> Counter[str]:
        """Applies the rules to one page of torrents, and returns the counts."""
        refused = []
        kept = []
        left = 0
        for old in page:
            new = self._reclassified(old, skips=skips)
            if agreed is not None and old.id not in agreed and _loses_rows(old, new):
                left += 1
            elif isinstance(new, StoredTorrent):
                kept.append((old, new))
            else:
                refused.append(old)
        changes = [(old, new) for old, new in kept if _is_changed(old, new)]
        if self._archive:  # first, so that no file outlives the row by which it could be found
            self._archive.remove(*(each.infohash for each in refused))
        delete_torrents(connection, [each.id for each in refused])
        revise(connection, changes)
        write_derived(connection, [new for _, new in kept])
        return Counter(seen=len(page), changed=len(changes), deleted=len(refused), left=left)

    def _reclassified(self, old: StoredTorrent, *, skips: bool = True) -> StoredTorrent | Skip:
        """The torrent as the rules describe it, or why they keep it out."""
        files = old.raw_files
        if self._rules.refuse(old.raw_name, (file.raw_path for file in files)):
            return REFUSED
        new = run_alone(
            self._rules.describe(
                old.raw_name,
                files,
                old.total_size,
                private=old.private,
                complete=len(files) == old.file_count,
            )
        )
        labels = list(new.labels)
        category = new.category
        subcategory = new.subcategory
        if old.file_count and are_too_few(files, old.total_size):
            # Its labels and category were given when all its files could be seen, so they stay.
            labels += [each for each in split_labels(old.labels) if each in self._rules.labels]
            if old.category:
                category = old.category
                subcategory = old.subcategory
        skipping = self._rules.skipping(labels)
        if skips and skipping:
            return skip_for(skipping)
        torrent = replace(
            old,
            name=new.name or old.infohash,
            category=category,
            subcategory=subcategory,
            language=new.language,
            labels=join_labels(labels),
            files=new.files,
            adverts=list(new.adverts),
            release=old.release if new.name == old.name else None,
        )
        return replace(torrent, release=current_release(torrent))


def _is_changed(old: StoredTorrent, new: StoredTorrent) -> bool:
    return replace(new, release=old.release) != old


def _loses_rows(old: StoredTorrent, new: StoredTorrent | Skip) -> bool:
    return isinstance(new, Skip) or not set(new.adverts) <= set(old.adverts)


def _differences(old: StoredTorrent, new: StoredTorrent | Skip) -> str:
    """Returns a torrent's changes in words, such as `category program → other`."""
    if isinstance(new, Skip):
        return f"would be deleted, as it is {new.reason}"
    pairs = {name: (getattr(old, name), getattr(new, name)) for name in DERIVED_COLUMNS}
    pairs["files"] = len(old.files), len(new.files)
    changes = [
        f"{name} {before or 'none'} → {after or 'none'}"
        for name, (before, after) in pairs.items()
        if before != after
    ]
    return ", ".join(changes) or "paths"
