"""Keeps verified metadata as files, so that it need never be fetched again."""

import re
import uuid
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
    """A file holds only `info` and `encoding`. A failure here is logged, and fails no item."""

    name = "archive"

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            problem = f"cannot make {folder}: {error.strerror}"
            raise BadSetting("INFOANT_ARCHIVE_DIR", problem) from None

    def find(self, infohash: str, job: Job) -> Offer | Missed:
        return Offer(kept, self.name) if (kept := self.read(infohash)) else Missed()

    def read(self, infohash: str) -> Envelope | None:
        path = self._path(infohash)
        try:
            with path.open("rb") as file:
                envelope = open_envelope(file.read(min(path.stat().st_size, MAX_TORRENT_BYTES)))
            if envelope.matches(infohash):
                return envelope
            cause = "it is a different torrent"
        except FileNotFoundError:
            return None
        except (OSError, NotATorrent) as error:
            cause = str(error)
        events.archive_error(path=path, cause=cause)
        return None

    def keep(self, content: bytes, *hashes: str | None) -> None:
        for path in {self._path(each) for each in hashes if each}:
            draft = path.with_name(f".{uuid.uuid4().hex}.part")
            try:
                path.parent.mkdir(exist_ok=True)
                draft.write_bytes(content)  # no fsync: a file spoilt by a power cut fails its hash
                draft.replace(path)
            except OSError as error:
                events.archive_error(path=path, cause=error.strerror)
                with suppress(OSError):
                    draft.unlink()

    def remove(self, *hashes: str | None) -> None:
        """A hybrid is deleted under both hashes, whichever is given. Raises InfoantError."""
        for infohash in filter(None, hashes):
            envelope = self.read(infohash)
            for name in {infohash, *((envelope.sha1, envelope.sha256) if envelope else ())}:
                try:
                    (path := self._path(name)).unlink(missing_ok=True)
                except OSError as error:
                    raise InfoantError(f"cannot delete {path}: {error.strerror}") from None

    def _path(self, infohash: str) -> Path:
        name = infohash[:40].upper()
        return self._folder / name[-2:] / f"{name}.torrent"


def open_archive(settings: Settings) -> Archive | None:
    return Archive(settings.archive_dir) if settings.archive_dir else None


def archive_content(envelope: Envelope) -> bytes | None:
    """None if `info` itself names a tracker: it may hold a passkey, and cannot be cut out."""
    if b"://" in envelope.info_bytes and _TRACKER.search(envelope.info_bytes):
        return None
    encoding: bytes = b"8:encoding" + encode(envelope.encoding[:40]) if envelope.encoding else b""
    return b"d" + encoding + b"4:info" + envelope.info_bytes + b"e"
