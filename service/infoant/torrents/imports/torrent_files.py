"""Catalogues .torrent files from the local disk, by the same path as fetched ones."""

import os
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from infoant.catalogue.catalogue import Catalogue
from infoant.core.errors import UsageError
from infoant.core.stages import run_alone
from infoant.jobs.work import Found, Item, Job, Outcome, Result
from infoant.net.decoding import BadContent, inflated
from infoant.torrents.hashfiles.lines import is_torrent_file
from infoant.torrents.metadata.envelope import (
    MAX_TORRENT_BYTES,
    Envelope,
    NotATorrent,
    open_envelope,
)
from infoant.torrents.reading import ParsedTorrent, Reader
from infoant.torrents.sources.archive import Archive
from infoant.torrents.storage.store import TorrentStore
from infoant.torrents.storage.stored import PAGE

_ENDINGS = (".torrent", ".torrent.gz")


def holds_torrents(path: Path) -> bool:
    """Whether a path is a folder or a .torrent file, and so not an index."""
    return path.is_dir() or path.name.lower().endswith(_ENDINGS) or is_torrent_file(path)


def torrent_files(paths: Iterable[Path]) -> list[Path]:
    """The files named, and the .torrent files below the folders named. Raises UsageError."""
    found: list[Path] = []
    for path in paths:
        below = list(_walk(path)) if path.is_dir() else [path]
        if not below:
            raise UsageError(f"there is no .torrent file in {path} or below it")
        found += below
    return list(dict.fromkeys(found))


def import_files(
    paths: Sequence[Path], catalogue: Catalogue, reader: Reader, archive: Archive | None
) -> Iterator[tuple[Path, Result]]:
    """Imports the files, and yields each one's result.

    An import is one job, so a torrent that is in two files gets one hit.
    """
    job = Job(str(uuid.uuid4()), 0, time.time(), catalogue.target)
    store = TorrentStore(catalogue, job, archive)
    done: dict[str, Outcome | None] = {}
    for chunk, start in enumerate(range(0, len(paths), PAGE)):
        page = paths[start : start + PAGE]
        answers = [_read(Item(chunk, at, ""), path, reader) for at, path in enumerate(page)]
        found = [each for each in answers if isinstance(each, Found)]
        fresh = {each.item.text: each for each in found[::-1] if each.item.text not in done}
        stored = {each.item: each for each in store.store(list(fresh.values()))} if fresh else {}
        done |= {item.text: result.outcome for item, result in stored.items()}
        for path, answer in zip(page, answers, strict=True):
            if isinstance(answer, Found):
                first = done[answer.item.text]
                repeat = Outcome.KNOWN if first == Outcome.STORED else first
                duplicate = Result(answer.item, repeat, "the same as another file")
                answer = stored.get(answer.item, duplicate)
            yield path, answer


def _walk(folder: Path) -> Iterator[Path]:
    """Yields the .torrent files below a folder, in order."""

    def refuse(error: OSError) -> None:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders.sort()
        for name in sorted(names):
            # macOS leaves a "._" twin beside each file that it copies or zips.
            if name.lower().endswith(_ENDINGS) and not name.startswith("._"):
                yield Path(parent, name)


def open_torrent_file(path: Path) -> Envelope:
    """Reads a .torrent file, which may be gzipped. Raises OSError, BadContent or NotATorrent."""
    with path.open("rb") as file:
        return open_envelope(inflated(file.read(MAX_TORRENT_BYTES + 1), MAX_TORRENT_BYTES))


def _read(item: Item, path: Path, reader: Reader) -> Found[ParsedTorrent] | Result:
    """Reads and parses one file. The item then has the torrent's hash as its text."""
    try:
        envelope = open_torrent_file(path)
    except OSError as error:
        return Result(item, Outcome.NOT_FOUND, str(error.strerror))
    except (NotATorrent, BadContent) as error:
        return Result(item, Outcome.PARSE_ERROR, f"the file is {error}")
    item.text = envelope.sha1
    return run_alone(reader.read(item, envelope, "import"))
