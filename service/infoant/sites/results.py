"""Builds a page's result from its links, whether they were just read or are remembered."""

from collections.abc import Callable
from functools import partial
from typing import Any

from infoant.core.crawl_limits import FEED_DEPTH
from infoant.jobs.work import Item, NewItem, Outcome, Result
from infoant.sites import downloads
from infoant.sites.following import Following
from infoant.sites.items import PagePayload, Role, is_named_sitemap, page_item
from infoant.sites.links import Link
from infoant.sites.page_links import PageLinks
from infoant.sites.redirects import redirected
from infoant.sites.scope import Scope
from infoant.sites.states import PageKind, PageState
from infoant.torrents.withholding import UNREAD_FILE_KEY, beside_file_key, private_key


class PageResults:
    """Applies one job's scope and robots.txt rules to its pages' links and redirects."""

    def __init__(
        self,
        scope: Scope,
        may_be_allowed: Callable[[str], bool],
        has_taken: Callable[[bytes], bool],
    ) -> None:
        self._scope = scope
        self._may_be_allowed = may_be_allowed
        self._has_taken = has_taken

    def from_state(self, item: Item[PagePayload, Any], here: Link, state: PageState) -> Result:
        """Returns the result that a page's remembered links give."""
        following = self.following(
            item, here, state.page_links, is_feed=state.kind == PageKind.FEED
        )
        return self.from_links(
            item, here, state.page_links, following, has_records=bool(state.records)
        )

    def from_links(
        self,
        item: Item[PagePayload, Any],
        here: Link,
        page_links: PageLinks,
        following: Following,
        *,
        has_records: bool,
    ) -> Result:
        """Returns a page's result, with the items that it leads to.

        A meta refresh counts as a redirect, whose target replaces the page, unless the page has
        records of its own.
        """
        payload = item.payload
        result = Result(item, Outcome.STORED, follow=following.items, counts=following.counts)
        result.keys = [
            *map(beside_file_key, following.hashes_beside_files),
            *map(private_key, page_links.private_hashes),
            *([UNREAD_FILE_KEY] if following.has_forbidden_file else ()),
        ]
        target = refresh_target(page_links, here)
        if target:
            chain = [*payload.redirected_from, here.canonical]
            moved = redirected(item, target, chain, partial(self.redirect_item, here, payload))
            result.follow = [*moved.follow, *result.follow]
            if not has_records:
                result.outcome = moved.outcome
                result.reason = moved.reason
        return result

    def following(
        self,
        item: Item[PagePayload, Any],
        here: Link,
        page_links: PageLinks,
        *,
        is_feed: bool = False,
    ) -> Following:
        """Returns the new items that a page's links lead to."""
        payload = item.payload
        if is_feed and (
            payload.role == Role.SITEMAP or (payload.is_start and is_named_sitemap(here))
        ):
            page_links = page_links._replace(
                pages=(), keys=(), listed=dict.fromkeys(page_links.pages, "")
            )
        elif is_feed and payload.is_start:
            payload = payload._replace(max_depth=FEED_DEPTH)
        following = Following(self._scope, self._may_be_allowed, self._has_taken, here, payload)
        following.add(page_links)
        return following

    def redirect_item(
        self, here: Link, payload: PagePayload, link: Link, chain: list[str]
    ) -> NewItem | None:
        """Returns the item for a redirect's target, or None if that is out of scope.

        A start page or a sitemap may redirect to any site.
        """
        if link.is_torrent and not self._scope.denies(link):
            return downloads.new_item(link)
        if payload.is_listing or self._scope.takes_page(link, here.host):
            return page_item(link, payload._replace(redirected_from=chain, records_hash=""))
        return None


def refresh_target(page_links: PageLinks, here: Link) -> Link | None:
    """Returns where the page's meta refresh leads, unless that is the page itself."""
    target = page_links.reader(here.url)(page_links.moves_to) if page_links.moves_to else None
    return target if target and target.key != here.key else None
