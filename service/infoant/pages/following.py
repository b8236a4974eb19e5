"""Chooses which of a page's links become items of its job."""

from collections import Counter
from collections.abc import Callable, Iterator

from infoant.catalogue.page_keys import plain_address
from infoant.pages import downloads
from infoant.pages.items import PageBrief, Role, page_item
from infoant.pages.links import Link
from infoant.pages.outline import Outline
from infoant.pages.redirects import hash_item
from infoant.pages.scope import MAX_FOUND, Scope
from infoant.util.masking import MASK
from infoant.work import Count, NewItem

# Links to read beyond a cap, since an address that has redirected is known but counts for nothing.
_SPARE_LINKS = 1000


class Following:
    """For one page. It stops at the job's caps, so that a huge page wastes no time."""

    def __init__(
        self,
        scope: Scope,
        may_be_allowed: Callable[[str], bool],
        has_taken: Callable[[bytes], bool],
        here: Link,
        brief: PageBrief,
    ) -> None:
        self.counts: Counter[Count] = Counter()
        self.keys: dict[str, bytes] = {}  # of the links that were parsed, by their text
        self._scope, self._may_be_allowed = scope, may_be_allowed
        self._here, self._brief = here, brief
        # A start page's links are all counted, so that the summary can say if `allow` stops them.
        self._is_counted = scope.has_allow and brief.depth == 0 and brief.role != Role.LISTED
        self._has_taken = (lambda _: False) if self._is_counted else has_taken
        self._most_pages = scope.max_pages + _SPARE_LINKS
        self._pages: dict[bytes, NewItem] = {}
        self._torrents: dict[bytes | None, NewItem] = {}

    @property
    def items(self) -> list[NewItem]:
        return [*self._torrents.values(), *self._pages.values()]

    def add(self, outline: Outline) -> None:
        self._torrents |= {new.key: new for new in map(hash_item, outline.hashes)}
        for text, link in outline.without(self._has_taken).links(self._here.url, self._wants_page):
            self.keys[text] = link.key
            if not self._has_taken(link.key):
                self._add_link(link)
        if outline.listed or outline.sitemaps:
            self._add_sitemap(outline)

    def add_dropped(self, old: Outline, new: Outline) -> None:
        """Asks once more for what the page no longer leads to, since records may be gone there."""
        kept = {*new.pages, *new.listed, *new.sitemaps}
        pages, listed, sitemaps = (
            [each for each in texts if each not in kept]
            for texts in (old.pages, old.listed, old.sitemaps)
        )
        if not (pages or listed or sitemaps):
            return
        read, read_new = old.reader(self._here.url), new.reader(self._here.url)
        current = {plain_address(link.url) for link in filter(None, map(read_new, kept))}

        def dropped(texts: list[str]) -> Iterator[Link]:
            for link in filter(None, map(read, texts)):
                is_real = MASK not in link.url and plain_address(link.url) not in current
                if is_real and not link.is_torrent:
                    yield link

        for link in dropped(pages):
            self._add_link(link)
        for link in dropped(listed):
            self._add_page(link, PageBrief(self._brief.depth, role=Role.LISTED))
        self._add_sitemap(Outline(sitemaps=[link.url for link in dropped(sitemaps)]))

    def _wants_page(self, host: str | None) -> bool:
        scope = self._scope
        has_room = self._brief.depth < scope.max_depth and len(self._pages) < self._most_pages
        return has_room and (not host or scope.takes_host(host, self._here.host))

    def _add_link(self, link: Link) -> None:
        if link.is_torrent:
            self._add_torrent(link)
        elif self._brief.depth < self._scope.max_depth:
            self._add_page(link, PageBrief(self._brief.depth + 1))

    def _add_sitemap(self, outline: Outline) -> None:
        read, depth = outline.reader(self._here.url), self._brief.depth
        for link in filter(None, map(read, outline.sitemaps[: self._most_pages])):
            is_named = self._brief.role == Role.ROBOTS  # which may name one on another host
            if not (is_named or self._scope.takes_host(link.host, self._here.host)):
                self.counts[Count.OFF_SITE] += 1
            elif not self._scope.denies(link):
                self._pages[link.key] = page_item(link, PageBrief(depth, role=Role.SITEMAP))
        for text, lastmod in outline.listed.items():
            if len(self._pages) >= self._most_pages:
                break
            if not (listed := read(text)):
                continue
            if listed.is_torrent:
                self._add_torrent(listed)
            elif self._scope.takes_host(listed.host, self._here.host):
                self._add_page(listed, PageBrief(depth, (), Role.LISTED, lastmod))
            else:
                self.counts[Count.OFF_SITE] += 1

    def _add_torrent(self, link: Link) -> None:
        if len(self._torrents) < MAX_FOUND + _SPARE_LINKS and not self._scope.denies(link):
            self._torrents.setdefault(link.key, downloads.new_item(link))

    def _add_page(self, link: Link, brief: PageBrief) -> None:
        if link.key in self._pages or len(self._pages) >= self._most_pages:
            return
        is_taken = self._scope.takes_page(link, self._here.host)
        if is_taken and self._may_be_allowed(link.url):
            self._pages[link.key] = page_item(link, brief, next_level=True)
        if self._is_counted and link.key != self._here.key:
            if is_taken:
                self.counts[Count.FOLLOWED] += 1
            elif self._scope.takes_host(link.host, self._here.host):
                self.counts[Count.NOT_ALLOWED] += not self._scope.allows(link)
