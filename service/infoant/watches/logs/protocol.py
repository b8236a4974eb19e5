"""The protocol for a source of growing logs, and its reading in batches."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from infoant.core.errors import InfoantError
from infoant.torrents.hashfiles.sightings import Sighting

State = dict[str, Any]  # stored as JSON


class UnreadableLog(InfoantError):
    """A log, or a part of it, cannot be read now. A later reading may succeed."""


class HashLog(Protocol):
    """A source of lines that may grow: some files, or an address."""

    def lines(self) -> Iterator[list[Sighting]]:
        """Yields each new line's sightings. Raises InfoantError only after all that can be read."""

    def state(self) -> State:
        """Returns the state from which a new reader goes on after the line yielded last."""


class Batch(NamedTuple):
    """The sightings of some lines, and the log's state just after them."""

    sightings: list[Sighting]
    state: State


def batches(log: HashLog, size: int) -> Iterator[Batch]:
    """Yields a log's new lines in batches of about `size` sightings.

    The last batch may be empty. It is yielded even if UnreadableLog is then raised.
    """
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
