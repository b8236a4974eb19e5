"""Tells when a reply with status 200 is not what its address should give.

Such a page fails, and what is remembered of it stays. A full crawl accepts those faults that only
the comparison with an earlier crawl shows.
"""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from infoant.core.text import shorten
from infoant.profiles.page import Page
from infoant.sites.links import Link
from infoant.sites.page_links import PageLinks
from infoant.sites.records.changes import ACCEPT_IT, has_value
from infoant.sites.records.keys import hash_of
from infoant.sites.sniffing import root_of
from infoant.sites.states import PageKind, PageState

# A failing site says these things, wherever on a page they stand.
_FAILURE = (
    r"(?:under|for|scheduled|undergoing) maintenance|maintenance mode|(?:service|site) unavailable"
    r"|bad gateway|gateway time-?out|access denied|(?:server|database|fatal|application) error"
    r"|error establishing|error (?:has )?occurred|something went wrong|try again later|sqlstate"
    r"|too many connections|could not connect|warning: \w+\(\)"
    r"|wartungsarbeiten|en maintenance|en mantenimiento|维护中|メンテナンス中|технические работы"
)
# A page's text is searched in lower case, which is three times as fast as ignoring its case.
_FAILURE_IN_TEXT = re.compile(_FAILURE)
# The next two add weaker signs. Those may also be in a product's name or description, and so count
# only in a heading, or on a list's page that has lost all its rows.
_ERROR_HEADING = re.compile(
    rf"{_FAILURE}|be (?:right )?back|back (?:soon|shortly)|temporarily unavailable|just a moment"
    r"|(?:page|product|file|404) not found|^(?:not found|maintenance|error)\W*$",
    re.IGNORECASE,
)
_ERROR_WORDS = re.compile(
    rf"{_FAILURE}|be (?:right )?back|temporarily unavailable|(?:unable|failed) to|nicht geladen"
    r"|\b(?:error|exception|fehler|erreur)\b|could(?: not|n['’]t) (?:be )?(?:load|connect)"
    r"|错误|エラー|ошибка"
)
_XML_NAME = re.compile(r"\.(?:xml(?:\.gz)?|rss|atom)$", re.IGNORECASE)
_HTML_END = re.compile(r"</(?:html|body)\s*>", re.IGNORECASE)
_TAIL_BYTES = 2**16


class Headings(NamedTuple):
    """A page's title and its first h1."""

    title: str
    h1: str

    @classmethod
    def of(cls, page: Page) -> "Headings":
        return cls(*page.headings)

    @property
    def error(self) -> str:
        """The one that reads like an error page's, or ""."""
        return next((text for text in self if _ERROR_HEADING.search(text)), "")

    @property
    def digest(self) -> str:
        """A hash that is the same for all of a list's pages, whatever their numbers."""
        return hash_of(re.sub(r" ?\(\d+\)|\d", "", self.title or self.h1))[:16]


def kind_of(page: Page) -> PageKind:
    return PageKind.CLOSED_PAGE if _HTML_END.search(page.text[-_TAIL_BYTES:]) else PageKind.PAGE


def cut_short(body: bytes) -> str:
    """Returns the fault of a feed or a sitemap whose root element is never closed, or ""."""
    root = root_of(body).encode()
    closed = re.compile(rb"</(?:\w+:)?%s\s*>|<(?:\w+:)?%s\b[^<>]*/>" % (root, root))
    return (
        "" if closed.search(body[-_TAIL_BYTES:].replace(b"\0", b"")) else "the answer is cut short"
    )


def empty_sitemap(page_links: PageLinks, old: PageState | None) -> str:
    """Returns the fault of a sitemap without addresses, or "". `old` is None in a full crawl."""
    if page_links.listed or page_links.sitemaps or not old:
        return ""
    was_accepted = old.kind == PageKind.SITEMAP and not (
        old.page_links.listed or old.page_links.sitemaps
    )
    return "" if was_accepted else f"the sitemap lists nothing; {ACCEPT_IT}"


def start_fault(page: Page, body: bytes, here: Link, old: PageState | None) -> str:
    """Returns the fault of a start page that is neither a feed nor a sitemap, or ""."""
    if root_of(body) == "error":
        return f"the answer is an error: {shorten(' '.join(page.text[:500].split()), 200)}"
    was_xml = old and old.kind in (PageKind.FEED, PageKind.SITEMAP)
    if was_xml or (_XML_NAME.search(urlsplit(here.url).path) and not page.is_feed):
        return f"the answer is {described(page)}, and no feed or sitemap"
    return ""


def dead_end(page: Page, here: Link, page_links: PageLinks, old: PageState | None) -> str:
    """Returns the fault of a start page without records that leads nowhere, or ""."""
    if has_links(page_links, here):
        return ""
    if old and has_links(old.page_links, here):
        return f"the answer is {described(page)} without any of its links; {ACCEPT_IT}"
    return f"the answer is {described(page)}" if Headings.of(page).error else ""


def page_fault(page: Page, old: PageState | None) -> str:
    """Returns the fault of a page that has lost its end, or has become an error page, or ""."""
    if not (old and old.kind):
        return ""
    if (
        old.kind == PageKind.CLOSED_PAGE
        and kind_of(page) != old.kind
        and "<html" in page.text[:2000].lower()
    ):
        return f"the answer is cut short, since it lacks its </html>; {ACCEPT_IT}"
    error = Headings.of(page).error if old.page_links.pages else ""
    if error and old.heading != Headings.of(page).digest:
        return f"the answer is {described(page)}; {ACCEPT_IT}"
    return ""


def empty_list(page: Page, old: PageState | None, *, has_rows: bool) -> str:
    """Returns why a page without rows is not taken for an empty list, or ""."""
    headings = Headings.of(page)
    is_another = old and has_rows and old.heading and old.heading != headings.digest
    if old and (headings.error or is_another or not page.text.strip()):
        return f"no match, and the answer is {described(page)}; {ACCEPT_IT}"
    return ""


def error_words(page: Page) -> list[str]:
    """Returns the phrases in a page's text that may tell of a failure."""
    return sorted(set(_ERROR_WORDS.findall(page.shown_text().lower())))


def new_error(words: Sequence[str], old: PageState, *, has_lost_all_rows: bool) -> str:
    """Returns the fault of a page that has lost something, if its `error_words` show why.

    A site's frame often survives the failure of what fills it, and keeps its usual title. Words
    that the page had when it last worked, as in a closed dialogue, do not count.
    """
    new = [each for each in words if each not in old.error_words]
    signs = new if has_lost_all_rows else list(filter(_FAILURE_IN_TEXT.search, new))
    return f"the page says {signs[0]!r}; {ACCEPT_IT}" if signs else ""


def looks_like_error(page: Page, fields: Mapping[str, object]) -> bool:
    """Returns whether the page that has given this record may be an error page.

    Its text is read only if the record has nothing but its name, which any heading can give.
    """
    if Headings.of(page).error:
        return True
    has_only_a_name = len(fields) > 1 and sum(has_value(fields, name) for name in fields) == 1
    return has_only_a_name and any(map(_FAILURE_IN_TEXT.search, error_words(page)))


def described(page: Page) -> str:
    headings = Headings.of(page)
    if headings.error:
        return f"an error page ({shorten(headings.error, 80)!r})"
    heading = headings.title or headings.h1
    return f"a page headed {shorten(heading, 80)!r}" if heading else "a page"


def has_links(page_links: PageLinks, here: Link) -> bool:
    """Returns whether a page leads to a torrent, or to another page of its own site."""
    if page_links.torrents or page_links.hashes or page_links.moves_to:
        return True
    links = filter(None, map(page_links.reader(here.url), page_links.pages))
    return any(
        link.is_torrent or (link.host == here.host and link.key != here.key) for link in links
    )
