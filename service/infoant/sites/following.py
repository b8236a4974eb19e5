"""Chooses which of a page's links become items of its job, and counts those that it leaves out."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from infoant.jobs.ledger.frontier import left_out_key
from infoant.jobs.work import Count, NewItem
from infoant.sites import downloads
from infoant.sites.items import LANE, PagePayload, Role, page_item
from infoant.sites.links import LIKELY_DOWNLOAD, TORRENT_NAME, Link
from infoant.sites.page_links import PageLinks
from infoant.sites.redirects import hash_item
from infoant.sites.scope import MAX_FOUND, Scope

# More links are read than a job takes, since some may be duplicates that do not count towards its
# cap, such as addresses that have redirected.
_MOST_LINKS = MAX_FOUND + 1000
_HASH = re.compile("[0-9a-f]{40}")


class Following:
    """Collects the new items that one page leads to.

    It stops at the most that a job can take, so that a huge page wastes no time.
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
        # For these two, see torrents/withholding.py.
        self.hashes_beside_files: Sequence[str] = ()
        self.has_forbidden_file = False
        self._scope = scope
        self._may_be_allowed = may_be_allowed
        self._here = here
        self._payload = payload
        self._next_payload = payload.below()
        max_depth = payload.max_depth if scope.max_depth is None else scope.max_depth
        self._levels_left = MAX_FOUND if max_depth is None else max_depth - payload.depth
        # A start page's links are all counted, so that the summary can say if `allow` stops them.
        self._is_counted = scope.has_allow and payload.depth == 0 and payload.role != Role.LISTED
        self._has_taken = (lambda _: False) if self._is_counted else has_taken
        self._pages: dict[bytes, NewItem] = {}
        self._torrents: dict[bytes | None, NewItem] = {}

    @property
    def items(self) -> list[NewItem]:
        return [*self._torrents.values(), *self._pages.values()]

    def add(self, page_links: PageLinks) -> None:
        """Adds the page's hashes, torrents, links and sitemap entries that are in scope."""
        if self._payload.role == Role.RECHECK:
            return  # It is asked only for its records, and lies outside the crawl.
        self._torrents |= {new.key: new for new in map(hash_item, page_links.hashes)}
        if page_links.hashes and self._offers_files(page_links):
            self.hashes_beside_files = page_links.hashes[:_MOST_LINKS]
        if page_links.hashes and self._levels_left == 0:
            self._add_likely_downloads(page_links)
        unseen = page_links.without(self._has_taken)
        for text, link in unseen.links(self._here.url, self._wants_page):
            self.keys[text] = link.key
            if self._has_taken(link.key):
                continue
            if link.is_torrent:
                self._add_torrent(link)
            else:
                self._add_page(link, self._next_payload, is_too_deep=self._levels_left <= 0)
        if page_links.listed or page_links.sitemaps:
            self._add_sitemap(page_links)

    def _offers_files(self, page_links: PageLinks) -> bool:
        """Returns whether a page links what may be the files of its hashes.

        A link that gives one of them to another site does not count. That is a public cache.
        """
        likely = (
            text
            for text in page_links.pages
            if TORRENT_NAME.search(text) or LIKELY_DOWNLOAD.search(text)
        )
        links = filter(
            None, map(page_links.reader(self._here.url), [*page_links.torrents, *likely])
        )
        hashes = set(page_links.hashes)
        return any(
            self._scope.takes_host(link.host, self._here.host)
            or (link.is_torrent and hashes.isdisjoint(_HASH.findall(link.url.lower())))
            for link in links
            if not self._scope.denies(link)
        )

    def _add_likely_downloads(self, page_links: PageLinks) -> None:
        """Beside a magnet link, a link like download.php?id=7 is tried even at the depth limit.

        It is probably the torrent's file, which alone can show that the torrent is private.
        """
        read = page_links.reader(self._here.url)
        for text in filter(LIKELY_DOWNLOAD.search, page_links.pages):
            link = read(text)
            if link and not link.is_torrent:
                self._add_page(link, self._next_payload)

    def _wants_page(self, host: str | None) -> bool:
        """Returns whether a link to this host is worth parsing. None means an unknown host."""
        has_room = len(self._pages) < _MOST_LINKS
        return has_room and (not host or self._scope.takes_host(host, self._here.host))

    def _add_sitemap(self, page_links: PageLinks) -> None:
        """Adds the sitemaps and the pages that a sitemap or a robots.txt lists."""
        read = page_links.reader(self._here.url)
        for link in filter(None, map(read, page_links.sitemaps)):
            # A robots.txt may name a sitemap on another host.
            is_from_robots = self._payload.role == Role.ROBOTS
            if not (is_from_robots or self._scope.takes_host(link.host, self._here.host)):
                self.counts[Count.OFF_SITE] += 1
            elif not self._scope.denies(link):
                self._pages[link.key] = page_item(link, self._payload.below(Role.SITEMAP))
        for text, lastmod in page_links.listed.items():
            listed = read(text)
            if not listed:
                continue
            if listed.is_torrent:
                self._add_torrent(listed)
            elif self._scope.takes_host(listed.host, self._here.host):
                self._add_page(listed, self._payload.below(Role.LISTED, lastmod))
            else:
                self.counts[Count.OFF_SITE] += 1

    def _add_torrent(self, link: Link) -> None:
        if len(self._torrents) < _MOST_LINKS and not self._scope.denies(link):
            self._torrents.setdefault(link.key, downloads.new_item(link))

    def _add_page(self, link: Link, payload: PagePayload, *, is_too_deep: bool = False) -> None:
        """Adds a link's item, or else an entry that only counts it, with the cause."""
        scope = self._scope
        if link.key in self._pages or not scope.takes_host(link.host, self._here.host):
            return
        is_allowed = scope.allows(link)
        is_wanted = is_allowed and not scope.denies(link)
        if self._is_counted and link.key != self._here.key and not is_too_deep:
            self.counts[Count.FOLLOWED] += is_wanted
            self.counts[Count.NOT_ALLOWED] += not is_allowed
        if not is_wanted:
            cause = None if is_allowed or scope.has_allow or is_too_deep else Count.FILES
        elif not self._may_be_allowed(link.url):
            cause = Count.FORBIDDEN
            self.has_forbidden_file |= bool(LIKELY_DOWNLOAD.search(link.url))
        elif is_too_deep:
            cause = Count.BEYOND_DEPTH
        else:
            self._pages[link.key] = page_item(link, payload, next_level=True)
            return
        if cause and not self._has_taken(left_out_key(link.key)):
            self._pages[link.key] = NewItem(LANE, "", page=True, key=link.key, left_out=cause)
