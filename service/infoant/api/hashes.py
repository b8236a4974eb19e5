"""Turns hashes and their sightings into a job's items and options."""

from collections.abc import Iterable, Mapping, Sequence

from infoant.core.errors import BadParameter
from infoant.jobs.work import JobOptions, NewItem
from infoant.torrents import crawl
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.torrents.payloads import DEMAND, HashPayload
from infoant.torrents.sources import peers

MAX_SIGHTINGS = 200_000
KEEP_TRYING: JobOptions = {"keep_trying": [crawl.LANE, peers.LANE]}

_MAX_SIGHTING_LENGTH = 200


def read_sightings(texts: Sequence[str]) -> list[Sighting]:
    """Returns the parsed sightings. Raises BadParameter.

    An invalid one is refused rather than stored as a failed item, since it may hold an IP address.
    """
    if len(texts) > MAX_SIGHTINGS:
        raise BadParameter("sightings", f"holds more than {MAX_SIGHTINGS:,} entries")
    sightings = []
    for number, text in enumerate(filter(str.strip, texts), 1):
        try:
            if len(text) > _MAX_SIGHTING_LENGTH:
                raise ValueError(f"is longer than {_MAX_SIGHTING_LENGTH} characters")
            sightings.append(Sighting.parse(text))
        except ValueError as error:
            raise BadParameter("sightings", f"entry {number:,} {error}") from None
    return sightings


def crawl_items(
    hashes: Iterable[str], payloads: Mapping[str, HashPayload] | None = None
) -> list[NewItem]:
    """Returns a job's item for each hash, with the hash's payload if it has one."""
    stored = {infohash: payload.to_json() for infohash, payload in (payloads or {}).items()}
    return [NewItem(crawl.LANE, each, stored.get(each)) for each in hashes]


def crawl_options(payloads: Mapping[str, HashPayload], *, keep_trying: bool) -> JobOptions:
    """Returns the options of a job that fetches hashes."""
    options = KEEP_TRYING.copy() if keep_trying else JobOptions()
    if any(payload.demand for payload in payloads.values()):
        options["erases"] = [DEMAND]  # no country is kept for any one torrent
    return options
