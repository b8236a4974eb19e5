"""Keeps verified metadata as files, so that it need never be fetched again."""

import os
import re
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bencodepy import encode

from infoant.core import events
from infoant.core.errors import BadSetting, InfoantError
from infoant.core.settings import Settings
from infoant.jobs.work import Job
from infoant.torrents.metadata.envelope import (
    MAX_TORRENT_BYTES,
    Envelope,
    NotATorrent,
    open_envelope,
)
from infoant.torrents.sources.protocol import Missed, Offer, Source

_TRACKER = re.compile(rb"://[!-~]{1,300}/announce|udp://")


class Archive(Source):
    """A folder of .torrent files, named by hash.

    A file holds only `info` and `encoding`. A failure to read or write is logged, and fails no
    item.
    """

    name = "archive"

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            problem = f"cannot make {folder}: {error.strerror}"
            raise BadSetting("INFOANT_ARCHIVE_DIR", problem) from None

    def find(self, infohash: str, job: Job) -> Offer | Missed:
        envelope = self.read(infohash)
        return Offer(envelope, self.name) if envelope else Missed()

    def read(self, infohash: str) -> Envelope | None:
        """Returns the archived torrent, or None if its file is missing or damaged."""
        path = self._path(infohash)
        try:
            with path.open("rb") as file:
                data = file.read(min(path.stat().st_size, MAX_TORRENT_BYTES))
            envelope = open_envelope(data, infohash)
            if envelope.matches(infohash):
                return envelope
            cause = "it is a different torrent"
        except FileNotFoundError:
            return None
        except (OSError, NotATorrent) as error:
            cause = str(error)
        events.archive_error(path=path, cause=cause)
        return None

    def has(self, infohash: str) -> bool:
        return os.path.isfile(self._path(infohash))  # noqa: PTH113 - Path.is_file may raise

    def keep(self, content: bytes, *hashes: str | None) -> None:
        """Writes a torrent's file under each of its hashes."""
        for path in {self._path(each) for each in hashes if each}:
            draft = path.with_name(f".{uuid.uuid4().hex}.part")
            try:
                path.parent.mkdir(exist_ok=True)
                # There is no fsync: a file that a power cut damages fails its hash, and is fetched
                # again.
                draft.write_bytes(content)
                draft.replace(path)
            except OSError as error:
                events.archive_error(path=path, cause=error.strerror)
                with suppress(OSError):
                    draft.unlink()

    def remove(self, *hashes: str | None) -> None:
        """Deletes torrents' files, a hybrid's under both its hashes. Raises InfoantError."""
        for infohash in filter(None, hashes):
            envelope = self.read(infohash)
            for name in {infohash, *((envelope.sha1, envelope.sha256) if envelope else ())}:
                path = self._path(name)
                try:
                    path.unlink(missing_ok=True)
                except OSError as error:
                    raise InfoantError(f"cannot delete {path}: {error.strerror}") from None

    def _path(self, infohash: str) -> Path:
        name = infohash[:40].upper()
        return self._folder / name[-2:] / f"{name}.torrent"


def open_archive(settings: Settings) -> Archive | None:
    return Archive(settings.archive_dir) if settings.archive_dir else None


def archive_content(envelope: Envelope) -> bytes | None:
    """Returns the bytes to archive for a torrent, or None if it must not be archived.

    That is when `info` itself names a tracker: the address may hold a passkey, and cutting it out
    would change the hash.
    """
    if b"://" in envelope.info_bytes and _TRACKER.search(envelope.info_bytes):
        return None
    return torrent_file(envelope)


def torrent_file(envelope: Envelope, trackers: Sequence[str] = ()) -> bytes:
    """Returns a .torrent file with the envelope's own bytes for `info`, and these trackers."""
    others: dict[str, object] = {"encoding": envelope.encoding} if envelope.encoding else {}
    if trackers:
        others |= {"announce": trackers[0], "announce-list": [[each] for each in trackers]}
    # The keys are sorted, and "info" is the last.
    return bytes(encode(others))[:-1] + b"4:info" + envelope.info_bytes + b"e"
