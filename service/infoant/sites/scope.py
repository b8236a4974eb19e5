"""What a `discover` job asks for: where it starts, and how far it may go."""

from collections.abc import Sequence
from typing import NotRequired
from urllib.parse import urlsplit

from infoant.core.errors import BadParameter
from infoant.core.masking.addresses import masked, masked_connection_string
from infoant.core.masking.records import secrets_in_addresses
from infoant.core.text import shorten
from infoant.jobs.work import JobOptions
from infoant.profiles.extraction import Mismatch
from infoant.profiles.profile import url_pattern
from infoant.sites.links import MAX_URL_LENGTH, Link, fetchable, read_link

MAX_FOUND = 100_000
MAX_START_URLS = 1000
MAX_PATTERNS = 100

_PATTERN_SECONDS = 0.5


class CrawlOptions(JobOptions):
    hosts: list[str]
    max_depth: int
    allow: list[str]
    deny: list[str]
    sitemaps: NotRequired[bool]
    full: NotRequired[bool]
    strict: NotRequired[bool]


def start_links(urls: Sequence[str]) -> list[Link]:
    """Raises BadParameter."""
    urls = [each for each in urls if each.strip()]
    if not 0 < len(urls) <= MAX_START_URLS:
        raise BadParameter("startUrls", f"needs 1 to {MAX_START_URLS:,} addresses")
    links = {}
    for url in urls:
        if len(url) > MAX_URL_LENGTH or not (link := read_link(url)):
            shown = shorten(masked(url) if "://" in url else masked_connection_string(url), 100)
            raise BadParameter("startUrls", f"{shown!r} is not an http(s) address")
        if urlsplit(fetchable(url) or "").username:
            raise BadParameter("startUrls", "cannot hold a user name or password")
        links[link.key] = link
    return list(links.values())


def scope_options(
    starts: Sequence[Link],
    max_depth: int,
    max_pages: int,
    allow: Sequence[str],
    deny: Sequence[str],
    *,
    sitemaps: bool = False,
    full: bool = False,
    strict: bool = False,
) -> CrawlOptions:
    """The job's options. Raises BadParameter."""
    for name, number in (("maxDepth", max_depth), ("maxPages", max_pages)):
        if number < 0:
            raise BadParameter(name, "is negative")
    for name, patterns in (("allow", allow), ("deny", deny)):
        if len(patterns) > MAX_PATTERNS or any(len(each) > MAX_URL_LENGTH for each in patterns):
            raise BadParameter(
                name, f"takes {MAX_PATTERNS} patterns of {MAX_URL_LENGTH:,} characters at most"
            )
        for pattern in patterns:
            try:
                url_pattern(pattern)
            except ValueError as error:
                raise BadParameter(name, f"{shorten(pattern, 60)!r} {error}") from None
    options: CrawlOptions = {
        "hosts": sorted({link.host for link in starts}),
        "max_depth": max_depth,
        "allow": list(allow),
        "deny": list(deny),
        "caps": {"pages": min(max_pages or MAX_FOUND, MAX_FOUND), "torrents": MAX_FOUND},
        "is_site_crawl": True,
        "sitemaps": sitemaps,
        "full": full,
        "strict": strict,
    }
    options["secrets"] = sorted(secrets_in_addresses(each.url for each in starts))
    return options


class Scope:
    """Its checks raise Mismatch when a pattern takes too long."""

    def __init__(self, options: CrawlOptions) -> None:
        self.max_depth = options["max_depth"]
        self.max_pages = options.get("caps", {}).get("pages", MAX_FOUND)
        self._hosts = frozenset(options["hosts"])
        written = {"allow": options["allow"], "deny": options["deny"]}
        self._patterns = {name: list(map(url_pattern, each)) for name, each in written.items()}
        self.has_allow, self._has_deny = bool(options["allow"]), bool(options["deny"])

    def takes_host(self, host: str, from_host: str) -> bool:
        """`from_host` counts too, since a start page may have redirected there."""
        return host == from_host or host in self._hosts

    def takes_page(self, link: Link, from_host: str) -> bool:
        return self.takes_host(link.host, from_host) and self.allows(link) and not self.denies(link)

    def allows(self, link: Link) -> bool:
        return self._any("allow", link) if self.has_allow else link.may_be_page

    def denies(self, link: Link) -> bool:
        return self._has_deny and self._any("deny", link)

    def _any(self, name: str, link: Link) -> bool:
        try:
            return any(
                each.search(link.url, timeout=_PATTERN_SECONDS) for each in self._patterns[name]
            )
        except TimeoutError:
            raise Mismatch(name, "a pattern timed out") from None
