"""The protocol for a source of growing logs, and its reading in batches."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from infoant.core.errors import InfoantError
from infoant.torrents.hashfiles.sightings import Sighting

State = dict[str, Any]  # stored as JSON


class UnreadableLog(InfoantError):
    """A log, or a part of it, cannot be read now. A later reading may succeed."""


class HashLog(Protocol):
    def lines(self) -> Iterator[list[Sighting]]:
        """The lines that are new. Raises InfoantError, but only after all that can be read."""

    def state(self) -> State:
        """From this, another goes on just after the line that `lines` gave last."""


class Batch(NamedTuple):
    sightings: list[Sighting]
    state: State


def batches(log: HashLog, size: int) -> Iterator[Batch]:
    """The last may have no sightings, and is given even if the log then raises an error."""
    sightings: list[Sighting] = []
    try:
        for line in log.lines():
            sightings += line
            if len(sightings) >= size:
                yield Batch(sightings, log.state())
                sightings = []
    except InfoantError as error:
        yield Batch(sightings, log.state())
        raise UnreadableLog(str(error)) from None
    yield Batch(sightings, log.state())
