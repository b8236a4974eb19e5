"""What a job knows of a hash besides the hash itself."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from infoant.torrents.hashfiles.geoip import Countries
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.torrents.sources.protocol import Missed

DEMAND = "demand"


class HashPayload(NamedTuple):
    """The payload of a hash's item."""

    missed: Missed | None = None  # why the sources of an earlier lane missed it
    seen: int | None = None  # its earliest sighting, in Unix seconds
    demand: Mapping[str, int] | None = None  # sightings, under keys like "2024-05-31 NL"

    @classmethod
    def from_json(cls, stored: Any) -> "HashPayload | None":
        if stored is None:
            return None
        missed = stored.get("missed")
        return cls(missed and Missed(*missed), stored.get("seen"), stored.get(DEMAND))

    def to_json(self) -> dict[str, Any] | None:
        return {name: value for name, value in self._asdict().items() if value} or None

    @property
    def seen_at(self) -> datetime | None:
        return datetime.fromtimestamp(self.seen, UTC).replace(tzinfo=None) if self.seen else None

    @property
    def demand_by_day(self) -> dict[tuple[date, str], int]:
        totals = (self.demand or {}).items()
        return {(date.fromisoformat(key[:10]), key[11:]): total for key, total in totals}


def payloads_of(
    sightings: Iterable[Sighting], countries: Countries | None
) -> dict[str, HashPayload]:
    """The payload of each hash, in order.

    Each address becomes its country here, and goes no further.
    """
    now = int(time.time())
    earliest: dict[str, int] = {}
    demand: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for infohash, seen, address in sightings:
        seen = min(seen or now, now)
        earliest[infohash] = min(seen, earliest.get(infohash, now))
        if countries and address:
            demand[infohash][f"{_day(seen // 86_400)} {countries(address)}"] += 1
    return {
        infohash: HashPayload(None, seen if seen < now else None, demand.get(infohash))
        for infohash, seen in earliest.items()
    }


@lru_cache(64)
def _day(number: int) -> str:
    return str(datetime.fromtimestamp(number * 86_400, UTC).date())
