"""The items of the pages lane, and those that a crawl starts with."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import urljoin

from infoant.jobs.work import NewItem
from infoant.sites import downloads
from infoant.sites.links import Link
from infoant.sites.records.keys import hash_of
from infoant.sites.records.starts import start_of
from infoant.sites.scope import CrawlOptions

LANE = "pages"


class Role(StrEnum):
    """Why an address is asked for. The values are stored."""

    LINK = ""  # A page links it, or it is a start address.
    LISTED = "listed"  # A sitemap lists it.
    SITEMAP = "sitemap"  # A sitemap index or a robots.txt names it as a sitemap.
    ROBOTS = "robots"  # It is a robots.txt, read for the sitemaps that it names.
    RECHECK = "recheck"  # It has a live record, and the crawl has not reached it.
    REFUSED = "refused"  # Its record has failed at the crawl's end, and it is to be listed.


class PagePayload(NamedTuple):
    """What a page's item carries beside its address. It is stored in the ledger as JSON."""

    depth: int
    redirected_from: Sequence[str] = ()  # the addresses that redirected here
    role: str = Role.LINK
    lastmod: str = ""  # as its sitemap gives it
    start: str = ""  # the start address that has led here; see records/starts.py
    max_depth: int | None = None  # set below a feed, if the job has no limit of its own
    records_hash: str = ""  # for a recheck, the `page_hash` of the records in question
    refusal: str = ""  # for a page that is refused, the reason

    @property
    def is_start(self) -> bool:
        return self.depth == 0 and self.role == Role.LINK

    @property
    def is_listing(self) -> bool:
        """Whether it is a start address or a sitemap, without which the crawl is not whole."""
        return self.is_start or self.role == Role.SITEMAP

    def below(self, role: Role = Role.LINK, lastmod: str = "") -> "PagePayload":
        """Returns the payload of an address that this page gives. Only a link adds a level."""
        depth = self.depth + (role == Role.LINK)
        return PagePayload(depth, (), role, lastmod, self.start, self.max_depth)


def page_item(link: Link, payload: PagePayload, *, next_level: bool = False) -> NewItem:
    """Returns the item that visits a link. Every live record gets a verdict, whatever the cap."""
    return NewItem(
        LANE,
        link.url,
        payload,
        page=True,
        next_level=next_level,
        key=link.key,
        is_capped=payload.role != Role.RECHECK,
        # This much of the page's key in the catalogue is enough to bring neighbours together.
        sort_key=hash_of(link.canonical)[:4],
    )


def is_named_sitemap(link: Link) -> bool:
    return "sitemap" in link.url.lower()


def start_items(starts: Sequence[Link], options: CrawlOptions) -> list[NewItem]:
    """Returns a crawl's first items.

    Sitemaps come first. Otherwise a link might reach one of their pages sooner, which would give it
    a greater depth and no lastmod.
    """
    pages = [link for link in starts if not link.is_torrent]
    sitemaps = {link for link in pages if is_named_sitemap(link)}
    firsts = {link: PagePayload(0, start=start_of(link.canonical)) for link in pages}
    with_robots = pages if options.get("sitemaps") else []
    robots = {urljoin(link.url, "/robots.txt"): firsts[link] for link in with_robots}
    some_come_first = bool(sitemaps or robots)
    return [
        *(downloads.new_item(link) for link in starts if link.is_torrent),
        *(NewItem(LANE, url, robots[url].below(Role.ROBOTS), page=True) for url in sorted(robots)),
        *(
            page_item(link, firsts[link], next_level=some_come_first and link not in sitemaps)
            for link in pages
        ),
    ]
