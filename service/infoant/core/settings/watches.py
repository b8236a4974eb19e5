"""The `[[watch]]` setting: the sources that the service reads on a schedule."""

import json
import re
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    SecretStr,
    model_validator,
)
from pydantic_settings import NoDecode

from infoant.core.crawl_limits import CrawlLimits
from infoant.core.request_model import Texts
from infoant.core.settings.values import Duration, TomlTable

WatchKind = Literal["hashes", "site", "dht", "prune"]

_USUAL_SECONDS = {"hashes": 60, "site": 3600, "dht": 60, "prune": 86_400}


def _name(text: str) -> str:
    text = text.strip()
    if not re.fullmatch(r"\w[\w. -]{0,99}", text):
        raise ValueError("needs up to 100 letters, digits, spaces, '_', '.' or '-'")
    return text


class Watch(TomlTable, CrawlLimits):
    """One watch: a log of hashes, a site to crawl, the DHT, or torrents to prune."""

    model_config = ConfigDict(str_strip_whitespace=True)
    heading = "the first [[watch]]"

    name: Annotated[str, AfterValidator(_name)]
    """The watch's name. Its place in the logs is kept under this name, so a renamed watch reads
    them again.
    """
    hashes: str = ""
    """A hash file, a folder or a glob of them, or an http(s) address. In an address with `%Y`,
    `%y`, `%m` or `%j`, those and `%d` and `%H` are filled in by UTC. Then a 404 means "not yet",
    and up to 400 days or hours that were missed are made up.
    """
    site: Texts = ()
    """One or more start addresses to crawl, with the options of `discover`: `max_depth`,
    `max_pages`, `allow`, `deny`, `sitemaps`, `full` and `strict`. It adds no hits to known
    torrents.
    """
    dht: bool = False
    """When this is true, the watch harvests hashes from the DHT all the time, on any free port.
    It needs the setting `dht` too."""
    prune: dict[str, object] | None = None
    """The `words` and filters of `infoant prune`, such as `{ not_seen_for = "180d", max_seeders = 0
    }`. It deletes without asking, first at start.
    """
    every: Duration | None = None
    """The time from the start of one run to the next, such as `10s`, `1h30m` or `7d`. The default
    is `1m`, or `1h` for a site, or `1d` to prune.
    """
    db: SecretStr = SecretStr("")
    """The catalogue, written as for `--db`. The default is `console_db`, and `db_hosts` does not
    limit it.
    """

    @property
    def kind(self) -> WatchKind:
        if self.prune is not None:
            return "prune"
        return "hashes" if self.hashes else "site" if self.site else "dht"

    @property
    def seconds(self) -> float:
        """The time between two runs."""
        return self.every or _USUAL_SECONDS[self.kind]

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(map(bool, (self.hashes, self.site, self.dht, self.prune is not None))) != 1:
            raise ValueError("needs just one of hashes, site, prune and dht = true")
        site_options = self.model_fields_set.intersection(CrawlLimits.model_fields)
        if site_options and not self.site:
            raise ValueError(f"{min(site_options)} goes only with site")
        if not self.hashes.isprintable():
            raise ValueError("hashes has a control character; write a path with \\ in 'quotes'")
        return self


def _as_list(value: object) -> object:
    """Returns the list of watches, which an environment variable gives as JSON."""
    try:
        value = json.loads(value or "[]") if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f'needs JSON, like [{{"name": "dht", "dht": true}}]: {error}') from None
    if isinstance(value, dict):
        raise ValueError("needs a list; in infoant.toml, write [[watch]] with two brackets")
    return value


def _named_once(watches: tuple[Watch, ...]) -> tuple[Watch, ...]:
    for name, count in Counter(each.name for each in watches).items():
        if count > 1:
            raise ValueError(f"two watches are named {name}")
    return watches


Watches = Annotated[
    tuple[Watch, ...], NoDecode, BeforeValidator(_as_list), AfterValidator(_named_once)
]
