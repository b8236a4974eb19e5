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
_XML_OR_HTML = re.compile(
    rb"<(?:(\?xml|rss|feed|urlset|sitemapindex)|(?i:html|body|textarea|script))[\s>]"
)
_TORRENT = re.compile(rb"d\d{1,2}:[a-z_]")
_ADDRESS_LINE = re.compile(rb"\s*https?://\S+[ \t]*(?:[\r\n]|\Z)")
_VAGUE_TYPE = re.compile(r"text/(?!css|javascript)|(?:application|binary)/(?!pdf|json|javascript)")


class Content(Enum):
    """The kinds of reply that a crawl tells apart."""

    PAGE = auto()  # HTML, or XML of another kind than the next two.
    FEED = auto()
    SITEMAP = auto()
    ADDRESSES = auto()  # Plain text with an address on each line, which may be a sitemap.
    TORRENT = auto()
    OTHER = auto()


_ROOTS = {
    **dict.fromkeys(("urlset", "sitemapindex"), Content.SITEMAP),
    **dict.fromkeys(("rss", "feed", "RDF"), Content.FEED),
}


def content_of(headers: Mapping[str, str], body: bytes) -> Content:
    """Returns what kind of content a reply has, by its headers and the start of its body."""
    kind = media_type(headers.get("content-type", ""))
    if kind == TORRENT_TYPE or ".torrent" in headers.get("content-disposition", "").lower():
        return Content.TORRENT
    if _TORRENT.match(body):
        return Content.TORRENT
    root = root_of(without_preamble(body))
    if root in _ROOTS:
        return _ROOTS[root]
    if is_html_or_feed(kind):
        return Content.PAGE
    return Content.ADDRESSES if _ADDRESS_LINE.match(_beginning(body)) else Content.OTHER


def root_of(body: bytes) -> str:
    """Returns the name of a document's first element, without its prefix, or ""."""
    root = _XML_ROOT.match(_beginning(body))
    return root[1].decode() if root else ""


def without_preamble(body: bytes) -> bytes:
    """Returns a feed or a sitemap without what was printed before it, such as a PHP warning."""
    start = _XML_OR_HTML.search(body, 0, _LOOK_BYTES)
    if not (start and start[1] and start.start()) or root_of(body) in _ROOTS:
        return body
    rest = body[start.start() :]
    return rest if root_of(rest) in _ROOTS else body


def _beginning(body: bytes) -> bytes:
    """Returns a body's first bytes, with UTF-16 made to look like ASCII."""
    return body[:_LOOK_BYTES].replace(b"\0", b"").lstrip(_BOMS)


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
    return MAX_SITEMAP_BYTES if is_unclear or content in (Content.PAGE, Content.FEED) else 0
