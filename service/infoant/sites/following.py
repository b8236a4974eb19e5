"""Chooses which of a page's links become items of its job."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from infoant.jobs.work import Count, NewItem
from infoant.sites import downloads
from infoant.sites.items import PagePayload, Role, page_item
from infoant.sites.links import Link
from infoant.sites.page_links import PageLinks
from infoant.sites.records.keys import is_masked, plain_address
from infoant.sites.redirects import hash_item
from infoant.sites.scope import MAX_FOUND, Scope

# This many links are read beyond a job's cap, since some may be duplicates that do not count
# towards it, such as addresses that have redirected.
_SPARE_LINKS = 1000
_LIKELY_DOWNLOAD = re.compile(r"(?:^|[/=])(?:download|dl|get)(?:\.\w+\?|[/?&])", re.IGNORECASE)


class Following:
    """Collects the new items that one page leads to.

    It stops at the job's caps, so that a huge page wastes no time.
    """

    def __init__(
        self,
        scope: Scope,
        may_be_allowed: Callable[[str], bool],
        has_taken: Callable[[bytes], bool],
        here: Link,
        payload: PagePayload,
    ) -> None:
        self.counts: Counter[Count] = Counter()
        self.keys: dict[str, bytes] = {}  # The key of each link that was parsed, by its text.
        self._scope = scope
        self._may_be_allowed = may_be_allowed
        self._here = here
        self._payload = payload
        # A start page's links are all counted, so that the summary can say if `allow` stops them.
        self._is_counted = scope.has_allow and payload.depth == 0 and payload.role != Role.LISTED
        self._has_taken = (lambda _: False) if self._is_counted else has_taken
        self._most_pages = scope.max_pages + _SPARE_LINKS
        self._pages: dict[bytes, NewItem] = {}
        self._torrents: dict[bytes | None, NewItem] = {}

    @property
    def items(self) -> list[NewItem]:
        return [*self._torrents.values(), *self._pages.values()]

    def add(self, page_links: PageLinks) -> None:
        """Adds the page's hashes, torrents, links and sitemap entries that are in scope."""
        self._torrents |= {new.key: new for new in map(hash_item, page_links.hashes)}
        for text, link in page_links.without(self._has_taken).links(
            self._here.url, self._wants_page
        ):
            self.keys[text] = link.key
            if not self._has_taken(link.key):
                self._add_link(link)
        if page_links.hashes and self._payload.depth == self._scope.max_depth:
            self._add_likely_downloads(page_links)
        if page_links.listed or page_links.sitemaps:
            self._add_sitemap(page_links)

    def add_dropped(self, old: PageLinks, new: PageLinks) -> None:
        """Adds the links that the page had in an earlier crawl and now lacks.

        They are fetched once more, to find out whether their records are gone.
        """
        kept = {*new.pages, *new.listed, *new.sitemaps}
        pages, listed, sitemaps = (
            [each for each in texts if each not in kept]
            for texts in (old.pages, old.listed, old.sitemaps)
        )
        if not (pages or listed or sitemaps):
            return
        read = old.reader(self._here.url)
        read_new = new.reader(self._here.url)
        current = {plain_address(link.url) for link in filter(None, map(read_new, kept))}

        def dropped(texts: list[str]) -> Iterator[Link]:
            for link in filter(None, map(read, texts)):
                is_dropped = not is_masked(link.url) and plain_address(link.url) not in current
                if is_dropped and not link.is_torrent:
                    yield link

        for link in dropped(pages):
            self._add_link(link)
        for link in dropped(listed):
            self._add_page(link, PagePayload(self._payload.depth, role=Role.LISTED))
        self._add_sitemap(PageLinks(sitemaps=[link.url for link in dropped(sitemaps)]))

    def _add_likely_downloads(self, page_links: PageLinks) -> None:
        """Beside a magnet link, a link like download.php?id=7 is tried even at the depth limit.

        It is probably the torrent's file, which alone can show that the torrent is private.
        """
        read = page_links.reader(self._here.url)
        for text in filter(_LIKELY_DOWNLOAD.search, page_links.pages):
            link = read(text)
            if link and not link.is_torrent:
                self._add_page(link, PagePayload(self._payload.depth + 1))

    def _wants_page(self, host: str | None) -> bool:
        """Returns whether a link to this host could be followed. None means an unknown host."""
        scope = self._scope
        has_room = self._payload.depth < scope.max_depth and len(self._pages) < self._most_pages
        return has_room and (not host or scope.takes_host(host, self._here.host))

    def _add_link(self, link: Link) -> None:
        if link.is_torrent:
            self._add_torrent(link)
        elif self._payload.depth < self._scope.max_depth:
            self._add_page(link, PagePayload(self._payload.depth + 1))

    def _add_sitemap(self, page_links: PageLinks) -> None:
        """Adds the sitemaps and the pages that a sitemap or a robots.txt lists."""
        read = page_links.reader(self._here.url)
        depth = self._payload.depth
        for link in filter(None, map(read, page_links.sitemaps[: self._most_pages])):
            # A robots.txt may name a sitemap on another host.
            is_from_robots = self._payload.role == Role.ROBOTS
            if not (is_from_robots or self._scope.takes_host(link.host, self._here.host)):
                self.counts[Count.OFF_SITE] += 1
            elif not self._scope.denies(link):
                self._pages[link.key] = page_item(link, PagePayload(depth, role=Role.SITEMAP))
        for text, lastmod in page_links.listed.items():
            if len(self._pages) >= self._most_pages:
                break
            listed = read(text)
            if not listed:
                continue
            if listed.is_torrent:
                self._add_torrent(listed)
            elif self._scope.takes_host(listed.host, self._here.host):
                self._add_page(listed, PagePayload(depth, (), Role.LISTED, lastmod))
            else:
                self.counts[Count.OFF_SITE] += 1

    def _add_torrent(self, link: Link) -> None:
        if len(self._torrents) < MAX_FOUND + _SPARE_LINKS and not self._scope.denies(link):
            self._torrents.setdefault(link.key, downloads.new_item(link))

    def _add_page(self, link: Link, payload: PagePayload) -> None:
        if link.key in self._pages or len(self._pages) >= self._most_pages:
            return
        is_taken = self._scope.takes_page(link, self._here.host)
        if is_taken and self._may_be_allowed(link.url):
            self._pages[link.key] = page_item(link, payload, next_level=True)
        if self._is_counted and link.key != self._here.key:
            if is_taken:
                self.counts[Count.FOLLOWED] += 1
            elif self._scope.takes_host(link.host, self._here.host):
                self.counts[Count.NOT_ALLOWED] += not self._scope.allows(link)
