"""The work of the pages lane: a page in; its links, its torrents and perhaps its record out."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from infoant import events
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.page_records import PageRecord, write_page_records
from infoant.fetch.errors import Redirected
from infoant.fetch.fetcher import Document
from infoant.pages import downloads
from infoant.pages.extraction import Mismatch, as_json, mismatched
from infoant.pages.fetcher import PageFetcher
from infoant.pages.links import TORRENT_TYPE, Link, links_in, magnet_hashes, read_link
from infoant.pages.page import Page, is_html_or_feed, media_type
from infoant.pages.profiles import Profiles
from infoant.pages.redirects import hash_item, is_same, redirected
from infoant.pages.scope import Scope
from infoant.util.text import without_credentials
from infoant.work import Found, Item, Job, Later, NewItem, Outcome, Result

LANE = "pages"


class _Brief(NamedTuple):
    depth: int
    redirected_from: Sequence[str] = ()  # the addresses that redirected here


def start_item(link: Link) -> NewItem:
    return downloads.new_item(link) if link.is_torrent else _page_item(link, _Brief(0))


class SiteCrawl:
    def __init__(
        self, job: Job, catalogue: Catalogue, pages: PageFetcher, profiles: Profiles
    ) -> None:
        self._job = job
        self._catalogue = catalogue
        self._pages = pages
        self._profiles = profiles
        self._scope = Scope(job.options)

    def screen(self, items: Sequence[Item]) -> list[Result]:
        return []

    def attempt(self, item: Item) -> Result | Found | Later:
        brief, here = _Brief(*item.brief), read_link(item.text)
        assert here
        try:
            answer = self._visit(item, here, brief)
        except Mismatch as mismatch:
            answer = mismatched(item, mismatch)
        if isinstance(answer, Result):
            answer.decisive = brief.depth == 0
        return answer

    def store(self, found: Sequence[Found]) -> list[Result]:
        records = [each.value[0] for each in found]
        events.store_started(pages=len(records), database=self._catalogue.target)
        self._catalogue.write(lambda db: write_page_records(db, records), self._job.stopped)
        events.store_finished(pages=len(records))
        return [each.value[1] for each in found]

    def _visit(self, item: Item, here: Link, brief: _Brief) -> Result | Found | Later:
        try:
            document = self._pages.get(
                item, here.url, reads=is_html_or_feed, follows=partial(is_same, here)
            )
        except Redirected as redirect:
            return self._redirected(item, here, brief, redirect.url)
        if not isinstance(document, Document):
            return document
        kind = media_type(document.content_type)
        attached = document.headers.get("content-disposition", "").lower()
        if kind == TORRENT_TYPE or ".torrent" in attached:  # as from download.php?id=7
            return Result(item, None, follow=[downloads.new_item(here)])
        if not is_html_or_feed(kind):
            return Result(item, Outcome.SKIPPED, f"{kind} is not read")

        events.match_started(url=without_credentials(here.url))
        page = Page(here.url, document.content_type, document.body)
        return self._with_record(
            Result(item, Outcome.STORED, follow=list(self._finds(page, here, brief))), page, here
        )

    def _with_record(self, result: Result, page: Page, here: Link) -> Result | Found:
        try:
            if not (profile := self._profiles.for_url(here.url, record=True)):
                return result
            extraction = profile.read(page)
        except Mismatch as mismatch:
            return replace(mismatched(result.item, mismatch), follow=result.follow)
        events.match_succeeded(url=without_credentials(here.url), profile=extraction.profile)
        record = PageRecord(here.canonical, extraction.profile, as_json(extraction.fields))
        return Found(result.item, (record, result))

    def _finds(self, page: Page, here: Link, brief: _Brief) -> Iterator[NewItem]:
        yield from map(hash_item, magnet_hashes(page))
        deeper = _Brief(brief.depth + 1) if brief.depth < self._scope.max_depth else None
        for link in links_in(page):
            if link.is_torrent:
                if not self._scope.denies(link):
                    yield downloads.new_item(link)
            elif (
                deeper
                and self._scope.takes_page(link, here.host)
                and self._pages.may_be_allowed(link.url)
            ):
                yield _page_item(link, deeper, next_level=True)

    def _redirected(self, item: Item, here: Link, brief: _Brief, url: str) -> Result:
        redirected_from = [*brief.redirected_from, here.canonical]

        def onward(link: Link) -> NewItem | None:
            if link.is_torrent and not self._scope.denies(link):
                return downloads.new_item(link)
            if brief.depth == 0 or self._scope.takes_page(link, here.host):
                return _page_item(link, _Brief(brief.depth, redirected_from))
            return None

        return redirected(item, redirected_from, url, onward)


def _page_item(link: Link, brief: _Brief, *, next_level: bool = False) -> NewItem:
    return NewItem(LANE, link.url, brief, page=True, next_level=next_level, key=link.key)
