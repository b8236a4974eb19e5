"""Parses and normalises links, into the URL to request and a key that finds duplicates."""

import hashlib
import posixpath
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from w3lib.url import canonicalize_url, safe_url_string

from infoant.net.fetcher import host_of
from infoant.profiles.page import absolute
from infoant.sites.records.keys import without_tracking

MAX_URL_LENGTH = 2000

TORRENT_NAME = re.compile(r"\.torrent(?:$|[?&])", re.IGNORECASE)
# An address such as download.php?id=7, which shows only in its reply whether it is a torrent.
LIKELY_DOWNLOAD = re.compile(
    r"(?:^|[/=])(?:download|down|dl|get|attachment)(?:\.\w+\?|[/?&])(?=.*\d)(?!.*\.html?$)",
    re.IGNORECASE,
)
NOT_A_PAGE = re.compile(
    r"\.(?:jpe?g|png|gif|webp|svg|ico|woff2?|pdf|zip|rar|7z|gz|iso|exe|dmg|apk|mp[34]|mkv|avi|webm)$",
    re.IGNORECASE,
)
_DETAIL_PAGE = re.compile(r"/(?:torrents?|details?|view|info)/", re.IGNORECASE)
# These match the addresses that need no normalising beyond "." and "..". Most are such, and take a
# fast path.
_PLAIN_PATH = re.compile(r"/?(?:[\w~.-]+/)*[\w~.-]*", re.ASCII).fullmatch
_PLAIN_URL = re.compile(
    r"https?://([a-z0-9]+(?:[.-][a-z0-9]+)*(?::(?:[1-5]\d{4}|[1-9]\d{3}))?)((?:/\w[\w~.-]*)*/?)",
    re.ASCII,
).fullmatch


class Link(NamedTuple):
    """A parsed, absolute http(s) address."""

    url: str  # The form that is requested.
    canonical: str  # The normalised form, without session ids, which duplicates share.
    key: bytes
    host: str
    is_torrent: bool
    may_be_page: bool


def fetchable(url: str, encoding: str = "utf-8") -> str | None:
    """Returns `url` as a browser would request it, or None unless it is an http(s) address."""
    try:
        parts = urlsplit(safe_url_string(absolute(url, "") or "", encoding))
    except ValueError:
        return None
    return parts._replace(path=parts.path or "/", fragment="").geturl() if parts.netloc else None


def read_link(text: str, base: str = "", encoding: str = "utf-8") -> Link | None:
    """Returns the link that `text` means on the page at `base`, or None if it is unusable."""
    if base:
        text = absolute(text, base) or ""
    return _link_at(text, encoding)


@lru_cache(2**16)
def _link_at(url: str, encoding: str) -> Link | None:
    """Parses an absolute address.

    It is cached, since sites repeat their links, and parsing them is most of the cost of a page.
    """
    plain = _PLAIN_URL(url) if len(url) <= MAX_URL_LENGTH else None
    if plain and plain[2]:
        host, path = plain.groups()
        is_torrent = bool(TORRENT_NAME.search(url))
        return Link(url, url, key_of(url), host, is_torrent, _may_be_page(path))
    return _normalised(url, encoding)


def _normalised(written: str, encoding: str) -> Link | None:
    """Parses any address, by the slow path."""
    url = fetchable(written, encoding)
    if not url or len(url) > MAX_URL_LENGTH:
        return None
    parts = urlsplit(url)
    usual_port = ":443" if parts.scheme == "https" else ":80"
    parts = parts._replace(netloc=parts.netloc.rpartition("@")[2].lower().removesuffix(usual_port))
    # urljoin resolves "." and ".." only in relative links, so the path is joined on its own.
    if "/." in parts.path:
        parts = parts._replace(path=urlsplit(urljoin("http://host", f"/.{parts.path}")).path)
    url = parts.geturl()
    canonical = canonicalize_url(without_tracking(url))
    is_torrent = bool(TORRENT_NAME.search(url))
    may_be_page = _may_be_page(parts.path)
    return Link(url, canonical, key_of(canonical), host_of(parts), is_torrent, may_be_page)


def _may_be_page(path: str) -> bool:
    """Returns False for a path whose extension shows another kind of file.

    Paths such as /torrent/film.mkv are pages all the same: torrent sites name them for the file.
    """
    return (
        not NOT_A_PAGE.search(path) or path.endswith(".xml.gz") or bool(_DETAIL_PAGE.search(path))
    )


def key_of(name: str) -> bytes:
    """Returns the 16-byte key by which a job knows that it already has an item."""
    return hashlib.blake2b(name.encode(), digest_size=16).digest()


def link_reader(base: str, encoding: str) -> Callable[[str], Link | None]:
    """Returns a faster `read_link` for one page's links, which skips `urljoin` where it can."""
    parts = urlsplit(base)
    origin = f"{parts.scheme}://{parts.netloc}"
    folder = parts.path.rpartition("/")[0] + "/"
    is_plain = _PLAIN_PATH(folder)

    def join(text: str) -> str:
        if is_plain and text and _PLAIN_PATH(text) and not text.endswith("."):
            path = posixpath.normpath(text if text[0] == "/" else folder + text)
            return origin + (f"{path}/" if text[-1] == "/" and path != "/" else path)
        if text.startswith(("http://", "https://")) and _PLAIN_URL(text):
            return text
        # A link that needs only the origin is cached under it, and so is shared by all pages.
        return _joined(text, origin if text.startswith(("/", "http://", "https://")) else base)

    return lambda text: _link_at(join(text), encoding)


@lru_cache(2**14)
def _joined(text: str, base: str) -> str:
    return absolute(text, base) or ""
