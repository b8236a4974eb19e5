"""The work of the pages lane: a page in; its links, its torrents and perhaps its record out."""

import re
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from infoant import events
from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.page_records import PageRecord, write_page_records
from infoant.fetch.fetcher import Document
from infoant.pages import downloads
from infoant.pages.anchors import TORRENT_TYPE, Anchors
from infoant.pages.extraction import Mismatch, as_json, mismatched
from infoant.pages.fetcher import PageFetcher
from infoant.pages.links import Link, read_link
from infoant.pages.page import Page, is_html_or_feed, media_type
from infoant.pages.profiles import Profiles
from infoant.pages.redirects import fetch_or_redirect, hash_item
from infoant.pages.scope import MAX_FOUND, CrawlOptions, Scope
from infoant.util.text import without_credentials, without_keys
from infoant.work import Found, Item, Job, Later, NewItem, Outcome, Result, Steps, resume

LANE = "pages"

# Links to read beyond a cap, since an address that has redirected is known but counts for nothing.
_SPARE_LINKS = 1000
_QUERY = re.compile(r"\?\S+")


class PageBrief(NamedTuple):
    depth: int
    redirected_from: Sequence[str] = ()  # the addresses that redirected here


class PageReading(NamedTuple):
    record: PageRecord
    result: Result  # the page's, once its record is stored


PageItem = Item[PageBrief, Steps[Result | Found[PageReading]]]


def start_item(link: Link) -> NewItem:
    return downloads.new_item(link) if link.is_torrent else _page_item(link, PageBrief(0))


class SiteCrawl:
    def __init__(
        self, job: Job[CrawlOptions], catalogue: Catalogue, pages: PageFetcher, profiles: Profiles
    ) -> None:
        self._job = job
        self._catalogue = catalogue
        self._pages = pages
        self._profiles = profiles
        self._scope = Scope(job.options)
        self._followed: dict[bytes, Future[bool]] = {}

    def screen(self, items: Sequence[PageItem]) -> list[Result]:
        return []

    def attempt(self, item: PageItem) -> Result | Found[PageReading] | Later:
        try:
            answer = resume(item, self._visit)
        except Mismatch as mismatch:
            answer = mismatched(item, mismatch)
        return answer

    def store(self, found: Sequence[Found[PageReading]]) -> list[Result]:
        records = [each.value.record for each in found]
        events.store_started(pages=len(records), database=self._catalogue.target)
        self._catalogue.write(lambda db: write_page_records(db, records), self._job.stopped)
        events.store_finished(pages=len(records))
        return [each.value.result for each in found]

    def _visit(self, item: PageItem) -> Steps[Result | Found[PageReading]]:
        here, brief = read_link(item.text), item.brief
        assert here
        get = partial(self._pages.get, reads=is_html_or_feed)
        target = partial(self._target, here, brief.depth)
        document = yield from fetch_or_redirect(
            item, here, brief.redirected_from, get, target, self._followed
        )
        if not isinstance(document, Document):
            return document
        kind = media_type(document.content_type)
        attached = document.headers.get("content-disposition", "").lower()
        there = read_link(document.url) or here  # they differ after a redirect with a cookie
        # A torrent may come from an address such as get.php?id=7.
        if there.is_torrent or kind == TORRENT_TYPE or ".torrent" in attached:
            return Result(item, None, follow=[downloads.new_item(here)])
        if not is_html_or_feed(kind):
            return Result(item, Outcome.SKIPPED, f"{kind} is not read")

        events.match_started(url=without_credentials(there.url))
        page = Page(there.url, document.content_type, document.body)
        result = Result(item, Outcome.STORED, follow=self._new_items(page, there, brief))
        result.covers = there.key if there.key != here.key else None
        return self._with_record(result, page, there)

    def _with_record(self, result: Result, page: Page, here: Link) -> Result | Found[PageReading]:
        try:
            if not (profile := self._profiles.for_url(here.url, record=True)):
                return result
            extraction = profile.read(page)
        except Mismatch as mismatch:
            return replace(mismatched(result.item, mismatch), follow=result.follow)
        events.match_succeeded(url=without_credentials(here.url), profile=extraction.profile)
        record = PageRecord(here.canonical, extraction.profile, as_json(_masked(extraction.fields)))
        return Found(result.item, PageReading(record, result))

    def _new_items(self, page: Page, here: Link, brief: PageBrief) -> list[NewItem]:
        """It stops at the job's caps, so that a huge page costs no more than the job can use."""
        anchors, scope, deeper = Anchors(page), self._scope, PageBrief(brief.depth + 1)
        torrents = {new.key: new for new in map(hash_item, anchors.magnet_hashes())}
        pages: dict[bytes, NewItem] = {}
        most_pages = scope.max_pages + _SPARE_LINKS if brief.depth < scope.max_depth else 0

        def wants_page(host: str | None) -> bool:
            return len(pages) < most_pages and (not host or scope.takes_host(host, here.host))

        for link in anchors.links(wants_page):
            if link.is_torrent:
                if len(torrents) < MAX_FOUND + _SPARE_LINKS and not scope.denies(link):
                    torrents.setdefault(link.key, downloads.new_item(link))
            elif len(pages) < most_pages and self._takes_page(link, here):
                pages.setdefault(link.key, _page_item(link, deeper, next_level=True))
        return [*torrents.values(), *pages.values()]

    def _takes_page(self, link: Link, here: Link) -> bool:
        return self._scope.takes_page(link, here.host) and self._pages.may_be_allowed(link.url)

    def _target(self, here: Link, depth: int, link: Link, chain: list[str]) -> NewItem | None:
        """The item for a redirect's target. A start page may redirect to any site."""
        if link.is_torrent and not self._scope.denies(link):
            return downloads.new_item(link)
        if depth == 0 or self._scope.takes_page(link, here.host):
            return _page_item(link, PageBrief(depth, chain))
        return None


def _masked(value: Any) -> Any:
    """A record's links may hold the operator's own passkey."""
    if isinstance(value, dict):
        return {name: _masked(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_masked, value))
    if isinstance(value, str):
        return _QUERY.sub(lambda query: without_keys(query[0]), value)
    return value


def _page_item(link: Link, brief: PageBrief, *, next_level: bool = False) -> NewItem:
    return NewItem(LANE, link.url, brief, page=True, next_level=next_level, key=link.key)
