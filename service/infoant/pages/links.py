"""Finds the links in a page or a feed, and says which address each is."""

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from w3lib.url import canonicalize_url, safe_url_string

from infoant.fetch.fetcher import host_of
from infoant.pages.page import Page, absolute
from infoant.pages.values import unescape
from infoant.torrents.infohash import parse_infohash

TORRENT_TYPE = "application/x-bittorrent"
MAX_URL_LENGTH = 2000

_MAGNET = re.compile(r"""magnet:\?[^\s"'<>]{1,4000}""", re.IGNORECASE)
_TORRENT_NAME = re.compile(r"\.torrent(?:$|[?&])", re.IGNORECASE)
_LINK_ATTRIBUTES = {"a": "href", "area": "href", "link": "href", "frame": "src", "iframe": "src"}
_FOLLOWED_RELATIONS = {"next", "prev", "alternate"}
_NOT_A_PAGE = re.compile(
    r"\.(?:jpe?g|png|gif|webp|svg|ico|css|js|woff2?|pdf|zip|rar|7z|gz|iso|exe|dmg|apk|mp[34]|mkv|avi|webm)$",
    re.IGNORECASE,
)
_DETAIL_PAGE = re.compile(r"/(?:torrents?|details?|view|info)/", re.IGNORECASE)
_HREF = re.compile(r"""href=["']([^"'<>]{1,4000})""", re.IGNORECASE)


class Link(NamedTuple):
    url: str  # what is requested
    canonical: str  # what identifies the page
    key: bytes
    host: str
    is_torrent: bool
    may_be_page: bool


def fetchable(url: str, encoding: str = "utf-8") -> str | None:
    """`url` as a browser would ask for it, if it is an absolute http(s) address."""
    try:
        parts = urlsplit(safe_url_string(absolute(url, "") or "", encoding))
    except ValueError:
        return None
    return parts._replace(path=parts.path or "/", fragment="").geturl() if parts.netloc else None


@lru_cache(2**16)
def read_link(text: str, base: str = "", encoding: str = "utf-8") -> Link | None:
    """Cached, since sites repeat their links and parsing them is most of the cost of a page."""
    if not (url := fetchable(absolute(text, base) or "", encoding)) or len(url) > MAX_URL_LENGTH:
        return None
    parts = urlsplit(url)
    usual_port = ":443" if parts.scheme == "https" else ":80"
    parts = parts._replace(netloc=parts.netloc.rpartition("@")[2].lower().removesuffix(usual_port))
    if "/." in parts.path:  # joining resolves "." and "..", but not in a link that is absolute
        parts = parts._replace(path=urlsplit(urljoin("http://host", f"/.{parts.path}")).path)
    url = parts.geturl()
    canonical = canonicalize_url(url)
    is_torrent, may_be_page = bool(_TORRENT_NAME.search(url)), _may_be_page(parts.path)
    return Link(url, canonical, key_of(canonical), host_of(parts), is_torrent, may_be_page)


def _may_be_page(path: str) -> bool:
    """Torrent sites name a page for its torrent, which is often named for a file."""
    return not _NOT_A_PAGE.search(path) or bool(_DETAIL_PAGE.search(path))


def key_of(name: str) -> bytes:
    return hashlib.blake2b(name.encode(), digest_size=16).digest()


def magnet_hashes(page: Page) -> list[str]:
    """Wherever they stand: sites also put them in text, form fields and feeds' own elements."""
    in_source = map(unescape, _MAGNET.findall(page.text))
    # Only the tree shows where a link with raw spaces ends.
    in_tree = (text.strip() for text, _ in _written_links(page)) if "magnet:" in page.text else ()
    links = (each for each in (*in_source, *in_tree) if each[:7].lower() == "magnet:")
    return list(dict.fromkeys(filter(None, map(parse_infohash, links))))


def links_in(page: Page, only_torrents: Callable[[], bool] = lambda: False) -> Iterator[Link]:
    """Once `only_torrents()`, it skips the links that cannot be torrents, without parsing them."""
    base = page.base_url
    origin = "/".join(base.split("/", 3)[:3])
    for text, is_torrent in dict.fromkeys(_written_links(page)):
        if only_torrents() and not (is_torrent or ".torrent" in text.lower()):
            continue
        if len(text) <= 2 * MAX_URL_LENGTH:
            # A link that needs only the origin is cached under it, and so is shared by all pages.
            is_rooted = text.startswith(("/", "http://", "https://"))
            if link := read_link(text, origin if is_rooted else base, page.encoding):
                yield link._replace(is_torrent=True) if is_torrent else link


def _written_links(page: Page) -> Iterator[tuple[str, bool]]:
    """Each link's text, and whether the page says that it is a torrent."""
    return _feed_links(page) if page.is_feed else _html_links(page)


def _html_links(page: Page) -> Iterator[tuple[str, bool]]:
    for element in page.root.iter(*_LINK_ATTRIBUTES):
        if element.tag == "link" and _FOLLOWED_RELATIONS.isdisjoint(
            element.get("rel", "").lower().split()
        ):
            continue
        if text := element.get(_LINK_ATTRIBUTES[str(element.tag)]):
            yield text, element.get("type") == TORRENT_TYPE


def _feed_links(page: Page) -> Iterator[tuple[str, bool]]:
    for element in page.root.iter("{*}description", "{*}encoded", "{*}content", "{*}summary"):
        hrefs = map(unescape, _HREF.findall(element.text or ""))
        yield from ((each, True) for each in hrefs if _TORRENT_NAME.search(each))
    for element in page.root.iter("{*}enclosure", "{*}link"):
        text = element.get("url") or element.get("href") or element.text or ""
        text = absolute(text, element.base or "") or text  # by any xml:base
        kind, relation = element.get("type", "").lower(), element.get("rel")
        if relation == "enclosure" or str(element.tag).endswith("enclosure"):
            might_be = kind in ("", "application/octet-stream") and not _NOT_A_PAGE.search(text)
            if might_be or "torrent" in kind or _TORRENT_NAME.search(text):
                yield text, True
        elif relation != "self":
            yield text, "torrent" in kind
