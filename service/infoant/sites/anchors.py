"""Finds the links in an HTML page or a feed."""

import re
from collections.abc import Iterator

from lxml.etree import _Element as Element

from infoant.profiles.page import Page
from infoant.profiles.values import unescape
from infoant.sites.feeds import feed_hashes, feed_links
from infoant.sites.page_links import PageLinks
from infoant.torrents.infohash import parse_infohash

TORRENT_TYPE = "application/x-bittorrent"

_MAGNET = re.compile(r"""magnet:\?[^\s"'<>]{1,4000}""", re.IGNORECASE)
_REFRESH = re.compile(
    r"""\s*(\d{0,9})[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?['"]?([^'"]+)""", re.IGNORECASE
)
_LINK_ATTRIBUTES = {"a": "href", "area": "href", "link": "href", "frame": "src", "iframe": "src"}
_FOLLOWED_RELATIONS = {"next", "prev", "alternate"}
_MOVE_SECONDS = 10  # a page that waits longer is meant to be read


class Anchors:
    def __init__(self, page: Page) -> None:
        self.canonical = ""
        self._page = page
        self._base = self._moves_to = ""
        self._written: dict[str, bool] = {}  # whether the page says that each is a torrent
        for text, is_torrent in feed_links(page.root) if page.is_feed else self._html_links():
            self._written[text] = is_torrent or self._written.get(text, False)

    def page_links(self) -> PageLinks:
        page, hashes = self._page, self._magnet_hashes()
        if page.is_feed:
            hashes = list(dict.fromkeys([*hashes, *feed_hashes(page.root)]))
        links = (
            [each for each in self._written.items() if not _is_magnet(each[0])]
            if hashes
            else self._written.items()
        )
        pages = [text for text, is_torrent in links if not is_torrent]
        torrents = [text for text, is_torrent in links if is_torrent]
        moves_to = "" if _is_magnet(self._moves_to) else self._moves_to
        return PageLinks(self._base, page.encoding, pages, torrents, hashes, moves_to)

    def _magnet_hashes(self) -> list[str]:
        """Wherever they stand: sites also put them in text, form fields and feeds' own elements."""
        source = self._page.text
        # Only the markup shows where a link with raw spaces ends.
        in_markup = map(str.strip, self._written) if "magnet:" in source else ()
        magnets = filter(_is_magnet, (*map(unescape, _MAGNET.findall(source)), *in_markup))
        return list(dict.fromkeys(filter(None, map(parse_infohash, magnets))))

    def _html_links(self) -> Iterator[tuple[str, bool]]:
        for tree in self._page.trees():
            for element in tree.iter("base", "meta", *_LINK_ATTRIBUTES):
                if (tag := str(element.tag)) == "base":
                    self._base = self._base or element.get("href", "")
                elif tag == "meta":
                    yield from self._refresh(element)
                elif text := element.get(_LINK_ATTRIBUTES[tag]):
                    relations = element.get("rel", "").lower().split() if tag == "link" else ()
                    if "canonical" in relations:
                        self.canonical = self.canonical or text
                    if tag != "link" or _FOLLOWED_RELATIONS.intersection(relations):
                        yield text, element.get("type") == TORRENT_TYPE

    def _refresh(self, meta: Element) -> Iterator[tuple[str, bool]]:
        """One that is late, or only for browsers without scripts, is a link like any other."""
        is_refresh = meta.get("http-equiv", "").strip().lower() == "refresh"
        if is_refresh and (match := _REFRESH.match(meta.get("content", ""))):
            is_late = int(match[1] or 0) > _MOVE_SECONDS
            if is_late or self._moves_to or list(meta.iterancestors("noscript")):
                yield match[2], False
            else:
                self._moves_to = match[2].strip()


def _is_magnet(text: str) -> bool:
    return text.lstrip()[:7].lower() == "magnet:"
