"""Tells what a reply is by its first bytes, since servers mislabel feeds, sitemaps and torrents."""

import re
from collections.abc import Mapping
from enum import Enum, auto

from infoant.net.decoding import peek_into_gzip
from infoant.profiles.page import MAX_PAGE_BYTES, is_html, is_html_or_feed, media_type
from infoant.sites.anchors import TORRENT_TYPE

MAX_SITEMAP_BYTES = 50 * 2**20

_LOOK_BYTES = 4096
_ENOUGH_BYTES = 64
_BOMS = b"\xef\xbb\xbf\xff\xfe"
_XML_ROOT = re.compile(rb"\s*(?:(?:<!--.*?-->|<[?!][^>]*>)\s*){0,9}+<(?:\w+:)?(\w+)", re.DOTALL)
_TORRENT = re.compile(rb"d\d{1,2}:[a-z_]")
_ADDRESS_LINE = re.compile(rb"\s*https?://\S+[ \t]*(?:[\r\n]|\Z)")
_VAGUE_TYPE = re.compile(r"text/(?!css|javascript)|(?:application|binary)/(?!pdf|json|javascript)")


class Content(Enum):
    """The kinds of reply that a crawl tells apart."""

    PAGE = auto()  # HTML or a feed.
    SITEMAP = auto()
    ADDRESSES = auto()  # Plain text with an address on each line, which may be a sitemap.
    TORRENT = auto()
    OTHER = auto()


_ROOTS = {
    **dict.fromkeys((b"urlset", b"sitemapindex"), Content.SITEMAP),
    **dict.fromkeys((b"rss", b"feed", b"RDF"), Content.PAGE),
}


def content_of(headers: Mapping[str, str], body: bytes) -> Content:
    """Returns what kind of content a reply has, by its headers and the start of its body."""
    kind = media_type(headers.get("content-type", ""))
    if kind == TORRENT_TYPE or ".torrent" in headers.get("content-disposition", "").lower():
        return Content.TORRENT
    if _TORRENT.match(body):
        return Content.TORRENT
    beginning = body[:_LOOK_BYTES].replace(b"\0", b"").lstrip(_BOMS)
    root = _XML_ROOT.match(beginning)
    if root and root[1] in _ROOTS:
        return _ROOTS[root[1]]
    if is_html_or_feed(kind):
        return Content.PAGE
    return Content.ADDRESSES if _ADDRESS_LINE.match(beginning) else Content.OTHER


def limit_for(headers: Mapping[str, str], piece: bytes) -> int:
    """Returns how many bytes of a reply to read, judged by its first piece.

    It is 0 for what is plainly neither a page nor a sitemap.
    """
    kind = media_type(headers.get("content-type", ""))
    if kind == TORRENT_TYPE or not (is_html_or_feed(kind) or _VAGUE_TYPE.match(kind)):
        return 0
    unpacked = peek_into_gzip(piece, _LOOK_BYTES)
    is_readable = unpacked is not None or not headers.get("content-encoding")
    if unpacked is not None:
        piece = unpacked
    content = content_of(headers, piece)
    if content in (Content.SITEMAP, Content.ADDRESSES):
        return MAX_SITEMAP_BYTES
    if is_html(kind) or content is Content.TORRENT:
        return MAX_PAGE_BYTES
    is_unclear = (
        not is_readable
        or len(piece) < _ENOUGH_BYTES
        or piece.lstrip(_BOMS + b" \t\r\n")[:1] == b"<"
    )
    return MAX_SITEMAP_BYTES if is_unclear or content is Content.PAGE else 0
