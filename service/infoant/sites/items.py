"""The items of the pages lane, and those that a crawl starts with."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import urljoin

from infoant.jobs.work import NewItem
from infoant.sites import downloads
from infoant.sites.links import Link
from infoant.sites.scope import CrawlOptions

LANE = "pages"


class Role(StrEnum):
    """Why an address is asked for. The values are stored."""

    LINK = ""  # A page links it, or it is a start address.
    LISTED = "listed"  # A sitemap lists it.
    SITEMAP = "sitemap"  # A sitemap index or a robots.txt names it as a sitemap.
    ROBOTS = "robots"  # It is a robots.txt, read for the sitemaps that it names.


class PagePayload(NamedTuple):
    """What a page's item carries beside its address. It is stored in the ledger as JSON."""

    depth: int
    redirected_from: Sequence[str] = ()  # the addresses that redirected here
    role: str = Role.LINK
    lastmod: str = ""  # as its sitemap gives it

    @property
    def is_start(self) -> bool:
        return self.depth == 0 and self.role == Role.LINK


def page_item(link: Link, payload: PagePayload, *, next_level: bool = False) -> NewItem:
    return NewItem(LANE, link.url, payload, page=True, next_level=next_level, key=link.key)


def start_items(starts: Sequence[Link], options: CrawlOptions) -> list[NewItem]:
    """Returns a crawl's first items.

    Sitemaps come first. Otherwise a link might reach one of their pages sooner, which would give it
    a greater depth and no lastmod.
    """
    pages = [link for link in starts if not link.is_torrent]
    sitemaps = {link for link in pages if "sitemap" in link.url.lower()}
    robots = {urljoin(link.url, "/robots.txt") for link in pages if options.get("sitemaps")}
    some_come_first = bool(sitemaps or robots)
    return [
        *(downloads.new_item(link) for link in starts if link.is_torrent),
        *(
            NewItem(LANE, url, PagePayload(0, role=Role.ROBOTS), page=True)
            for url in sorted(robots)
        ),
        *(
            page_item(link, PagePayload(0), next_level=some_come_first and link not in sitemaps)
            for link in pages
        ),
    ]
