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

    LINK = ""  # or a start address
    LISTED = "listed"  # in a sitemap
    SITEMAP = "sitemap"  # that an index or a robots.txt names
    ROBOTS = "robots"  # to learn the site's sitemaps


class PagePayload(NamedTuple):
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
    """Sitemaps come first, or a link would reach their pages sooner, deeper and with no lastmod."""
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
