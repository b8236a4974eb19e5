"""Fetches a crawl's link. A redirect's target becomes a new item, so that it goes through the same
robots.txt, scope and duplicate checks as any other link.

After a cookie is set, the target is fetched at once instead: a new item might go to another worker,
which lacks the cookie, and the target is often the very page that redirected.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial

from infoant.core.steps import Later, Steps
from infoant.jobs.work import Item, NewItem, Outcome, Result
from infoant.net.errors import Redirected
from infoant.net.fetcher import MAX_REDIRECTS, Document
from infoant.sites.links import Link, key_of, read_link
from infoant.torrents import crawl
from infoant.torrents.infohash import parse_infohash


def hash_item(infohash: str) -> NewItem:
    """It comes last, so that no cache or peer hears of a private torrent whose file is linked."""
    return NewItem(crawl.LANE, infohash, key=key_of(infohash[:40]), last=True)


def fetch_or_redirect(
    item: Item,
    here: Link,
    redirected_from: Sequence[str],
    get: Callable[..., Steps[Document | Result]],
    item_for: Callable[[Link, list[str]], NewItem | None],
    followed: dict[bytes, Future[bool]] | None = None,
    conditions: Sequence[str] = (),
) -> Steps[Document | Result]:
    """`item_for` gets the target and the addresses that led to it, and gives None out of scope.

    `followed` tells, by key, whether a target that was fetched at once gave a page. With it, the
    many links that lead to one page, such as a login, fetch that page once.
    """
    link, chain, cookies = here, list(redirected_from), None
    gave_page: Future[bool] | None = None
    while True:
        answer = None
        try:
            follows = partial(_is_same_address, link)
            ask = partial(get, follows=follows, conditions=() if cookies else conditions)
            return (answer := (yield from ask(item, link.url, cookies=cookies)))
        except Redirected as redirect:
            url, chain, cookies = redirect.url, [*chain, link.canonical], redirect.cookies
        finally:
            if gave_page:
                gave_page.set_result(isinstance(answer, Document) and bool(answer.body))
        if infohash := parse_infohash(url):
            return Result(item, None, follow=[hash_item(infohash)])
        target = read_link(url)
        moved = redirected(item, target, chain, item_for, may_return=bool(cookies))
        if not (cookies and target and moved.follow):
            return moved
        link, gave_page = target, Future()
        if (
            followed is not None
            and (first := followed.setdefault(link.key, gave_page)) != gave_page
        ):
            yield Later(until=first)
            if first.result():
                return Result(item, None)


def redirected(
    item: Item,
    target: Link | None,
    chain: list[str],
    item_for: Callable[[Link, list[str]], NewItem | None],
    *,
    may_return: bool = False,
) -> Result:
    """The target's item replaces this one. `chain` has the addresses that led to the target."""
    if not target:
        return Result(item, Outcome.NOT_FOUND, "it redirects to no usable address")
    if (target.canonical in chain and not may_return) or len(chain) > MAX_REDIRECTS:
        reason = f"it redirects in a loop, or over {MAX_REDIRECTS} times"
        return Result(item, Outcome.NOT_FOUND, reason)
    if not (new := item_for(target, chain)):
        return Result(item, Outcome.SKIPPED, "it redirects out of the crawl's scope")
    return Result(item, None, follow=[new])


def _is_same_address(here: Link, url: str) -> bool:
    return (link := read_link(url)) is not None and link.key == here.key
