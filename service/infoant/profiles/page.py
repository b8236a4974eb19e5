"""A fetched page, as text and as a tree."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import cast
from urllib.parse import urljoin

from lxml import etree, html
from lxml.etree import _Element as Element
from w3lib.encoding import html_to_unicode

from infoant.core.addresses import http_parts
from infoant.profiles.tags import Tag, TagReader, TextReader

MAX_PAGE_BYTES = 10 * 2**20

_FEED_ROOT = re.compile(r"\s*(?:<[?!][^>]{0,500}>\s*){0,5}<(?:rss|feed|rdf:RDF)\b")
_BARE_AMPERSAND = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!#?\w{1,30};)", re.DOTALL)
_LANGUAGE_TAGS = etree.XPath(
    "/*/@lang | /*/@*[name() = 'xml:lang'] | /rss/channel/language/text()"
    " | /html/head/meta[@property = 'og:locale' or translate(@http-equiv, 'CL', 'cl')"
    " = 'content-language']/@content"
)
_HTML_TYPES = ("", "text/html", "application/xhtml+xml")
_FEED_TYPES = (
    "application/rss+xml",
    "application/atom+xml",
    "application/rdf+xml",
    "application/xml",
    "text/xml",
)


def media_type(content_type: str) -> str:
    """Returns a Content-Type without its parameters, in lower case."""
    return content_type.partition(";")[0].strip().lower()


def is_html(content_type: str) -> bool:
    return media_type(content_type) in _HTML_TYPES


def is_html_or_feed(content_type: str) -> bool:
    return media_type(content_type) in _HTML_TYPES + _FEED_TYPES


def with_escaped_ampersands(xml: bytes) -> bytes:
    """Escapes each bare "&" outside CDATA. A parser would drop "&id" from a careless address."""
    return _BARE_AMPERSAND.sub(lambda match: match[1] or b"&amp;", xml)


class Page:
    """An HTML page or a feed. It is decoded at once, and parsed on first use."""

    def __init__(
        self, url: str, content_type: str, body: bytes, content_language: str = ""
    ) -> None:
        self.url = url
        self._content_language = content_language
        self.encoding, self.text = html_to_unicode(content_type, body)
        self._is_html = is_html(content_type)
        self._headings: tuple[str, str] | None = None
        self.is_tree_cut = False  # Whether `root` lacks what follows a too deep nesting.

    @cached_property
    def is_feed(self) -> bool:
        """Whether to parse it as XML.

        The content counts first, since servers mislabel both kinds.
        """
        return bool(_FEED_ROOT.match(self.text)) or not (
            self._is_html or "<html" in self.text[:2000]
        )

    @cached_property
    def root(self) -> Element:
        return self._parse()

    def tags(self, names: Collection[str]) -> Iterator[Tag]:
        """Yields an HTML page's start tags with these names. It needs no tree."""
        reader = TagReader(names)
        yield from reader.read(self._as_utf8())
        self._headings = reader.headings

    @property
    def headings(self) -> tuple[str, str]:
        """The texts of the first title and the first h1."""
        if not self._headings:
            list(self.tags(()))
        return self._headings or ("", "")

    def shown_text(self) -> str:
        """Returns the text that a browser shows of an HTML page. It needs no tree."""
        reader = TextReader()
        list(reader.read(self._as_utf8()))
        return reader.text

    def _as_utf8(self) -> bytes:
        return self.text.replace("\0", "").encode(errors="replace").strip()

    def _parse(self) -> Element:
        data = self._as_utf8()
        if self.is_feed:
            data = with_escaped_ampersands(data)
        parser = (
            etree.XMLParser(encoding="utf-8", recover=True, resolve_entities=False)
            if self.is_feed
            else html.HTMLParser(encoding="utf-8", huge_tree=True)
        )
        root = etree.fromstring(data, parser, base_url=self.url) if data else None
        self.is_tree_cut = any("Excessive depth" in each.message for each in parser.error_log)
        return html.Element("html") if root is None else root

    @cached_property
    def language_tag(self) -> str:
        """The language that the page or its reply states, such as "de-CH", or ""."""
        stated = [*cast(list[str], _LANGUAGE_TAGS(self.root)), self._content_language]
        return next((str(each) for each in stated if each.strip() and "," not in each), "")

    @cached_property
    def base_url(self) -> str:
        """The address that relative links are resolved against."""
        hrefs = (each.get("href") for each in self.root.iter("base"))
        return absolute(next(filter(None, hrefs), ""), self.url) or self.url


def absolute(link: str, base: str) -> str | None:
    """Returns a link resolved against `base`, or None unless it is an http(s) address."""
    with suppress(ValueError):
        parts = http_parts(urljoin(base, link.strip()))
        if parts:
            return parts.geturl()
    return None
