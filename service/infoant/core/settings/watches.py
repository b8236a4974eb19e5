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
    hashes: str = ""
    site: Texts = ()
    dht: bool = False
    prune: dict[str, object] | None = None  # the fields of a PruneRequest
    every: Duration | None = None
    db: SecretStr = SecretStr("")  # The settings put INFOANT_CONSOLE_DB in its place.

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
