"""Copies one catalogue into another: its torrents, records and videos.

It keeps no position: what is there already is merged by rules that change nothing the second
time. So an interrupted copy is resumed by running it again.
"""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from sqlalchemy import select

from infoant.catalogue.backfills import catch_up, pending_backfills, restart_backfill
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.copying import copy_table
from infoant.catalogue.errors import WriteRefused
from infoant.catalogue.tables import (
    demand,
    page_record,
    page_start,
    page_state,
)
from infoant.search.writing import LABELS_BACKFILL, RELEASES_BACKFILL
from infoant.sites.records.backfills import LINKS, page_backfills
from infoant.sites.records.reads import PAGES
from infoant.torrents.reclassify import CLASSIFY
from infoant.torrents.storage.copying import TorrentCopy
from infoant.videos.copying import copy_videos


class Copy:
    """One run of a copy. Afterwards it has `counts`, and `notes` on what was left out."""

    def __init__(self, source: Catalogue, target: Catalogue) -> None:
        self.counts: Counter[str] = Counter()
        self.notes: list[str] = []
        self._source = source
        self._target = target
        self._unfinished = source.read(pending_backfills).keys()

    def run(self) -> Iterator[int]:
        """Copies everything. It yields the number of torrents gone through, after each page."""
        yield from TorrentCopy(self._source, self._target, self.counts, self.notes).run()
        for name in self._unfinished & {CLASSIFY, RELEASES_BACKFILL, LABELS_BACKFILL}:
            self._target.write(partial(restart_backfill, name=name))
        self._copy_pages_of_sites()
        self._copy_demand()
        self.counts["videos"], left_out = copy_videos(self._source, self._target)
        if left_out:
            self.notes.append(left_out)

    def _copy_pages_of_sites(self) -> None:
        """Copies the records, and then what crawls remember.

        In that order, since a page that is remembered is not read again.
        """
        source = self._source
        target = self._target
        self.counts["pageRecords"] += copy_table(
            source, target, page_record, page_record.c.crawled_at, 200
        )
        copy_table(source, target, page_start, None, 200)
        self.counts["pagesRemembered"] += copy_table(
            source, target, page_state, page_state.c.read_at, 50
        )
        for name in {PAGES} | (self._unfinished & {LINKS}):
            target.write(partial(restart_backfill, name=name))
        secrets = source.known_secrets() if self._unfinished & {PAGES, LINKS} else ()
        catch_up(target, page_backfills(target, secrets))

    def _copy_demand(self) -> None:
        """Copies the totals of demand, unless either table by that name is the master's own."""
        try:
            if self._source.read(lambda db: db.execute(select(demand).limit(1)).first()):
                self.counts["demand"] += copy_table(
                    self._source, self._target, demand, demand.c.total, 10
                )
        except WriteRefused as refusal:
            self.notes.append(f"demand was not copied: {refusal}")
