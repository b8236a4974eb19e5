"""Finds the links in a page or a feed."""

import re
from collections.abc import Callable, Iterator

from infoant.pages.links import MAX_URL_LENGTH, NOT_A_PAGE, TORRENT_NAME, Link, link_reader
from infoant.pages.page import Page, absolute
from infoant.pages.values import unescape
from infoant.torrents.infohash import parse_infohash

TORRENT_TYPE = "application/x-bittorrent"

_MAGNET = re.compile(r"""magnet:\?[^\s"'<>]{1,4000}""", re.IGNORECASE)
_HREF = re.compile(r"""href=["']([^"'<>]{1,4000})""", re.IGNORECASE)
_PLAIN_HOST = re.compile(r"(?:https?:)?//([a-z0-9.-]+)(?:[/?#]|\Z)")
_LINK_ATTRIBUTES = {"a": "href", "area": "href", "link": "href", "frame": "src", "iframe": "src"}
_FOLLOWED_RELATIONS = {"next", "prev", "alternate"}


class Anchors:
    """A page's links, as they are written."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._base = ""
        self._written: dict[str, bool] = {}  # whether the page says that each is a torrent
        for text, is_torrent in _feed_links(page) if page.is_feed else self._html_links():
            self._written[text] = is_torrent or self._written.get(text, False)

    def magnet_hashes(self) -> list[str]:
        """Wherever they stand: sites also put them in text, form fields and feeds' own elements."""
        source = self._page.text
        # Only the markup shows where a link with raw spaces ends.
        in_markup = map(str.strip, self._written) if "magnet:" in source else ()
        texts = (*map(unescape, _MAGNET.findall(source)), *in_markup)
        magnets = (each for each in texts if each[:7].lower() == "magnet:")
        return list(dict.fromkeys(filter(None, map(parse_infohash, magnets))))

    def links(self, wants_page: Callable[[str | None], bool]) -> Iterator[Link]:
        """Parsing a link is costly, so one that cannot be a torrent is first put to `wants_page`,
        with its host if that is plain to see.
        """
        page = self._page
        read = link_reader(absolute(self._base, page.url) or page.url, page.encoding)
        for text, is_torrent in self._written.items():
            host = _PLAIN_HOST.match(text)
            is_wanted = wants_page(host and host[1]) or is_torrent or ".torrent" in text.lower()
            if is_wanted and len(text) <= 2 * MAX_URL_LENGTH and (link := read(text)):
                yield link._replace(is_torrent=True) if is_torrent else link

    def _html_links(self) -> Iterator[tuple[str, bool]]:
        for tree in self._page.trees():
            for element in tree.iter("base", *_LINK_ATTRIBUTES):
                if (tag := str(element.tag)) == "base":
                    self._base = self._base or element.get("href", "")
                elif (text := element.get(_LINK_ATTRIBUTES[tag])) and (
                    tag != "link" or _FOLLOWED_RELATIONS & {*element.get("rel", "").lower().split()}
                ):
                    yield text, element.get("type") == TORRENT_TYPE


def _feed_links(page: Page) -> Iterator[tuple[str, bool]]:
    for element in page.root.iter("{*}description", "{*}encoded", "{*}content", "{*}summary"):
        hrefs = map(unescape, _HREF.findall(element.text or ""))
        yield from ((each, True) for each in hrefs if TORRENT_NAME.search(each))
    for element in page.root.iter("{*}enclosure", "{*}link"):
        text = element.get("url") or element.get("href") or element.text or ""
        text = absolute(text, element.base or "") or text  # by any xml:base
        kind, relation = element.get("type", "").lower(), element.get("rel")
        if relation == "enclosure" or str(element.tag).endswith("enclosure"):
            might_be = kind in ("", "application/octet-stream") and not NOT_A_PAGE.search(text)
            if might_be or "torrent" in kind or TORRENT_NAME.search(text):
                yield text, True
        elif relation != "self":
            yield text, "torrent" in kind
