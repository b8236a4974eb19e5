"""The links of a page. They are stored, so that a later crawl can follow them without the page."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from infoant.core.masking.records import RecordMask
from infoant.profiles.page import absolute
from infoant.sites.links import MAX_URL_LENGTH, Link, link_reader

_PLAIN_HOST = re.compile(r"(?:https?:)?//([a-z0-9.-]+)(?:[/?#]|\Z)")


class PageLinks(NamedTuple):
    """A page's links, unparsed, since parsing them is most of the cost of a page."""

    base: str = ""
    encoding: str = "utf-8"
    pages: Sequence[str] = ()
    torrents: Sequence[str] = ()  # The links that the page marks as torrents.
    hashes: Sequence[str] = ()
    moves_to: str = ""  # The target of a meta refresh.
    listed: Mapping[str, str] = MappingProxyType({})  # a sitemap's pages, each with its lastmod
    sitemaps: Sequence[str] = ()  # The sitemaps that a sitemap index lists.
    keys: Sequence[str] = ()  # For each of `pages`, its key in hex, or "" if it was not parsed.
    private_hashes: Sequence[str] = ()  # Those of `hashes` whose trackers all need a key.

    def reader(self, url: str) -> Callable[[str], Link | None]:
        """Returns a function that parses these links, for the page at `url`."""
        return link_reader((self.base and absolute(self.base, url)) or url, self.encoding)

    def links(
        self, url: str, wants_page: Callable[[str | None], bool]
    ) -> Iterator[tuple[str, Link]]:
        """Yields the text and the parsed link of each torrent, and of each wanted page.

        To save parsing, `wants_page` is asked first. It gets the link's host if a pattern can find
        that, and otherwise None.
        """
        read = self.reader(url)
        for text in self.torrents:
            if len(text) <= 2 * MAX_URL_LENGTH and (link := read(text)):
                yield text, link._replace(is_torrent=True)
        for text in self.pages:
            host = _PLAIN_HOST.match(text) if "//" in text else None
            is_wanted = wants_page(host and host[1]) or ".torrent" in text.lower()
            if is_wanted and len(text) <= 2 * MAX_URL_LENGTH and (link := read(text)):
                yield text, link

    def with_keys(self, by_text: Mapping[str, bytes]) -> "PageLinks":
        """Returns a copy that holds the keys of the parsed pages."""
        return self._replace(keys=[by_text.get(text, b"").hex() for text in self.pages])

    def without(self, has_taken: Callable[[bytes], bool]) -> "PageLinks":
        """Returns a copy without the pages that the job already has, by their stored keys."""
        if not self.keys:
            return self
        pairs = zip(self.pages, map(bytes.fromhex, self.keys), strict=True)
        return self._replace(pages=[text for text, key in pairs if not has_taken(key)], keys=())

    def masked(self, mask: RecordMask) -> "PageLinks":
        """Returns the links with their secrets masked for storing, or `self` if they have none."""
        torrents = list(map(mask.torrent_link, self.torrents))
        # Most pages have nothing to mask, and one pass over the joined links shows that quickly.
        joined = "\n".join([self.base, self.moves_to, *self.pages, *self.listed, *self.sitemaps])
        if mask.text(joined) == joined and torrents == list(self.torrents):
            return self
        return self._replace(
            base=mask.text(self.base),
            pages=list(map(mask.text, self.pages)),
            torrents=torrents,
            moves_to=mask.text(self.moves_to),
            listed={mask.text(text): lastmod for text, lastmod in self.listed.items()},
            sitemaps=list(map(mask.text, self.sitemaps)),
        )
