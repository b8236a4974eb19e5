"""Reads standard input or a named pipe as it is written."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from infoant.core.steps import in_background
from infoant.torrents.hashfiles.lines import blocks, open_binary, unpacked
from infoant.torrents.hashfiles.reader import HashLines
from infoant.torrents.hashfiles.sightings import Sighting
from infoant.watches.logs.cursor import Note

_GATHER_SECONDS = 0.5  # for more lines to join a batch


def is_pipe(source: str) -> bool:
    return source == "-" or Path(source).is_fifo()


def pipe_batches(
    source: str, size: int, stopped: threading.Event, note: Note
) -> Iterator[list[Sighting]]:
    """Yields batches of sightings, which may be empty, until the pipe ends or `stopped` is set.

    It reads little ahead, so while the service is busy the pipe's writer has to wait.
    """
    waiting: queue.Queue[list[Sighting]] = queue.Queue(1)
    reading = in_background(lambda: _read_pipe(source, waiting.put, note), "reading")
    is_over = False
    while not is_over:
        batch: list[Sighting] = []
        is_over = stopped.is_set()
        send_at = time.monotonic() + _GATHER_SECONDS
        while len(batch) < size and time.monotonic() < send_at:
            if reading.done() and waiting.empty():
                is_over = True
                break
            with suppress(queue.Empty):
                batch += waiting.get(timeout=0.05)
        for start in range(0, len(batch) or 1, size):
            yield batch[start : start + size]
    if reading.done():
        reading.result()


def _read_pipe(source: str, give: Callable[[list[Sighting]], None], note: Note) -> None:
    """Calls `give` with the sightings of each block that arrives, until the pipe ends."""
    name = "standard input" if source == "-" else source
    lines = HashLines(name, is_local=True)
    # Not sys.stdin, whose lock would abort Python if this thread held it at the exit.
    with open(0, "rb", closefd=False) if source == "-" else open_binary(source) as file:
        for some, _ in blocks(unpacked(name, file)):
            give([sighting for line in some for sighting in lines.read(line)])
            if lines.notes.near_misses:
                for text in lines.notes.take():
                    note(text)
    give(lines.finish())
    for text in lines.notes.take():
        note(text)
