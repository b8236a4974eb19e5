"""Finds the links in an HTML page or a feed."""

import re
from collections.abc import Iterable, Iterator

from infoant.profiles.page import Page
from infoant.profiles.tags import Tag
from infoant.profiles.values import unescape
from infoant.sites.feeds import feed_hashes, feed_links
from infoant.sites.page_links import PageLinks
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.withholding import is_private_magnet

TORRENT_TYPE = "application/x-bittorrent"

_MAGNET = re.compile(r"""magnet:\?[^\s"'<>]{1,4000}""", re.IGNORECASE)
_REFRESH = re.compile(
    r"""\s*(\d{0,9})[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?['"]?([^'"]+)""", re.IGNORECASE
)
_LINK_ATTRIBUTES = {"a": "href", "area": "href", "link": "href", "frame": "src", "iframe": "src"}
_FOLLOWED_RELATIONS = {"next", "prev", "alternate"}
_MOVE_SECONDS = 10  # A page that refreshes later than this is meant to be read, not passed through.


class Anchors:
    """The links, magnet hashes, canonical URL and meta refresh of one page."""

    def __init__(self, page: Page) -> None:
        self.canonical = ""
        self._page = page
        self._base = self._moves_to = ""
        # Each link as written, without its fragment, and whether it is marked as a torrent.
        self._written: dict[str, bool] = {}
        for link, is_torrent in feed_links(page.root) if page.is_feed else self._html_links():
            text = _without_fragment(link) if "#" in link else link
            self._written[text] = is_torrent or self._written.get(text, False)

    def page_links(self) -> PageLinks:
        """Returns the links, sorted into pages, torrent files and hashes."""
        page = self._page
        magnets = self._magnets()
        hashes = list(dict.fromkeys(magnets.values()))
        if page.is_feed:
            hashes = list(dict.fromkeys([*hashes, *feed_hashes(page.root)]))
        links: Iterable[tuple[str, bool]] = self._written.items()
        if hashes:
            links = [each for each in links if not _is_magnet(each[0])]
        pages = [text for text, is_torrent in links if not is_torrent]
        torrents = [text for text, is_torrent in links if is_torrent]
        moves_to = "" if _is_magnet(self._moves_to) else self._moves_to
        private = [infohash for magnet, infohash in magnets.items() if is_private_magnet(magnet)]
        return PageLinks(
            self._base, page.encoding, pages, torrents, hashes, moves_to, private_hashes=private
        )

    def _magnets(self) -> dict[str, str]:
        """Returns the hash of each magnet link anywhere in the source.

        Sites also put them in text, in form fields and in a feed's own elements.
        """
        source = self._page.text
        # The pattern stops at a space, so links that hold one are also taken from the parsed
        # attributes.
        in_markup = map(str.strip, self._written) if "magnet:" in source else ()
        magnets = filter(_is_magnet, (*map(unescape, _MAGNET.findall(source)), *in_markup))
        return {each: infohash for each in magnets if (infohash := parse_infohash(each))}

    def _html_links(self) -> Iterator[tuple[str, bool]]:
        """Yields each link and whether it is marked as a torrent.

        Notes the base and canonical too.
        """
        for tag in self._page.tags({"base", "meta", *_LINK_ATTRIBUTES}):
            name, attributes, _ = tag
            if name == "base":
                self._base = self._base or attributes.get("href", "")
            elif name == "meta":
                yield from self._refresh(tag)
            elif text := attributes.get(_LINK_ATTRIBUTES[name]):
                relations = attributes.get("rel", "").lower().split() if name == "link" else ()
                if "canonical" in relations:
                    self.canonical = self.canonical or text
                if name != "link" or _FOLLOWED_RELATIONS.intersection(relations):
                    yield text, attributes.get("type") == TORRENT_TYPE

    def _refresh(self, meta: Tag) -> Iterator[tuple[str, bool]]:
        """Notes a meta refresh as a redirect, or yields its target as an ordinary link.

        It is an ordinary link if it is slow, is not the first, or is only for browsers without
        scripts.
        """
        is_refresh = meta.attributes.get("http-equiv", "").strip().lower() == "refresh"
        if is_refresh and (match := _REFRESH.match(meta.attributes.get("content", ""))):
            is_late = int(match[1] or 0) > _MOVE_SECONDS
            if is_late or self._moves_to or meta.is_in_noscript:
                yield match[2], False
            else:
                self._moves_to = match[2].strip()


def _without_fragment(text: str) -> str:
    """Cuts a link after its "#", so that all links into one page are kept and parsed once."""
    return text if _is_magnet(text) else text[: text.index("#") + 1]


def _is_magnet(text: str) -> bool:
    return text.lstrip()[:7].lower() == "magnet:"
