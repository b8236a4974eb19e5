"""What a `discover` job asks for: where it starts, and how far it may go."""

from collections.abc import Callable, Sequence
from typing import Annotated, NotRequired, Self
from urllib.parse import urlsplit

from pydantic import PlainValidator, field_validator

from infoant.core.crawl_limits import MAX_PAGES, CrawlLimits
from infoant.core.masking.addresses import masked, masked_connection_string
from infoant.core.masking.records import secrets_in_addresses
from infoant.core.request_model import Input, Parameter
from infoant.core.settings.watches import Watch
from infoant.core.text import shorten
from infoant.jobs.work import JobOptions
from infoant.profiles.extraction import Mismatch
from infoant.profiles.profile import url_pattern
from infoant.sites.links import MAX_URL_LENGTH, Link, fetchable, read_link
from infoant.sites.records.starts import start_of

MAX_FOUND = MAX_PAGES  # the most pages, and the most torrents, that one crawl takes
MAX_START_URLS = 1000
MAX_PATTERNS = 100

_PATTERN_SECONDS = 0.5


class CrawlOptions(JobOptions):
    """A site crawl's options, as the ledger stores them."""

    hosts: list[str]
    starts: NotRequired[list[str]]  # see records/starts.py
    max_depth: int | None
    allow: list[str]
    deny: list[str]
    sitemaps: NotRequired[bool]
    full: NotRequired[bool]


def _start_links(urls: Sequence[str]) -> list[Link]:
    """Returns the distinct links that the addresses give. Raises ValueError."""
    urls = [each for each in urls if each.strip()]
    if not 0 < len(urls) <= MAX_START_URLS:
        raise ValueError(f"needs 1 to {MAX_START_URLS:,} addresses")
    links = {}
    for url in urls:
        link = read_link(url) if len(url) <= MAX_URL_LENGTH else None
        if not link:
            shown = shorten(masked(url) if "://" in url else masked_connection_string(url), 100)
            raise ValueError(f"{shown!r} is not an http(s) address")
        if urlsplit(fetchable(url) or "").username:
            raise ValueError("cannot hold a user name or password")
        links[link.key] = link
    return list(links.values())


class CrawlRequest(CrawlLimits):
    """A request to crawl sites, whether from SOAP, the command, the console or a watch."""

    start_urls: Annotated[
        list[Link], PlainValidator(_start_links), Parameter(Input.TEXTS, "Start pages")
    ]

    @classmethod
    def of_watch(cls, watch: Watch) -> Self:
        """Returns the crawl that a site watch repeats. Errors name the key in `[[watch]]`."""
        values = watch.model_dump(include=set(CrawlLimits.model_fields))
        values["start_urls"] = watch.site
        return cls.read(values, lambda field: "site" if field == "start_urls" else field)

    @field_validator("allow", "deny")
    @classmethod
    def _check_patterns(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        if len(patterns) > MAX_PATTERNS or any(len(each) > MAX_URL_LENGTH for each in patterns):
            raise ValueError(
                f"takes {MAX_PATTERNS} patterns of {MAX_URL_LENGTH:,} characters at most"
            )
        for pattern in patterns:
            try:
                url_pattern(pattern)
            except ValueError as error:
                raise ValueError(f"{shorten(pattern, 60)!r} {error}") from None
        return patterns

    def job_options(self) -> CrawlOptions:
        """Returns the options that the ledger stores with the job."""
        return {
            "hosts": sorted({link.host for link in self.start_urls}),
            "starts": sorted(start_of(link.canonical) for link in self.start_urls),
            "max_depth": self.max_depth,
            "allow": list(self.allow),
            "deny": list(self.deny),
            "caps": {"pages": min(self.max_pages or MAX_FOUND, MAX_FOUND), "torrents": MAX_FOUND},
            "is_site_crawl": True,
            "sitemaps": self.sitemaps,
            "full": self.full,
            "strict": self.strict,
            "secrets": sorted(secrets_in_addresses(link.url for link in self.start_urls)),
        }


class Scope:
    """Decides which links a crawl follows. Its checks raise Mismatch if a pattern times out."""

    def __init__(
        self, options: CrawlOptions, has_profile: Callable[[Link], bool] = lambda _: False
    ) -> None:
        """`has_profile` tells that a link leads to a record, however its address ends."""
        self.max_depth = options["max_depth"]
        self._has_profile = has_profile
        self._hosts = frozenset(options["hosts"])
        written = {"allow": options["allow"], "deny": options["deny"]}
        self._patterns = {name: list(map(url_pattern, each)) for name, each in written.items()}
        self.has_allow = bool(options["allow"])
        self._has_deny = bool(options["deny"])

    def takes_host(self, host: str, from_host: str) -> bool:
        """Returns whether the crawl may fetch from a host.

        `from_host`, where the link was found, counts too, since a start page may have redirected
        there.
        """
        return host == from_host or host in self._hosts

    def takes_page(self, link: Link, from_host: str) -> bool:
        """Returns whether the crawl follows a link that it found on `from_host`."""
        return self.takes_host(link.host, from_host) and self.allows(link) and not self.denies(link)

    def allows(self, link: Link) -> bool:
        """Returns whether a link matches `allow` or, without such patterns, looks like a page."""
        if self.has_allow:
            return self._any("allow", link)
        return link.may_be_page or self._has_profile(link)

    def denies(self, link: Link) -> bool:
        return self._has_deny and self._any("deny", link)

    def _any(self, name: str, link: Link) -> bool:
        try:
            return any(
                each.search(link.url, timeout=_PATTERN_SECONDS) for each in self._patterns[name]
            )
        except TimeoutError:
            raise Mismatch(name, "a pattern timed out") from None
