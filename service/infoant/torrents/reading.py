"""Turns a verified torrent into the record to store, or into the reason for storing none."""

from infoant import events
from infoant.catalogue.records import FileRecord, TorrentRecord
from infoant.torrents.envelope import Envelope
from infoant.torrents.metadata import UnreadableTorrent, read_metadata
from infoant.work import Found, Item, Outcome, Result


class Reader:
    def __init__(self, *, max_files: int, truncate: bool) -> None:
        self._max_files = max_files
        self._truncate = truncate

    def read(self, item: Item, envelope: Envelope, source: str) -> Found | Result:
        events.match_started(infohash=item.text)
        try:
            metadata = read_metadata(envelope)
        except UnreadableTorrent as error:
            events.match_failed(infohash=item.text, field=error.field, cause=error.problem)
            return Result(item, Outcome.PARSE_ERROR, str(error))
        if metadata.undecodable:
            cause = "some bytes of its names are neither UTF-8 nor in its declared encoding"
            events.match_undecodable(infohash=item.text, cause=cause)
        count = len(metadata.files)
        events.match_succeeded(infohash=item.text, files=count)

        if 0 < self._max_files < count and not self._truncate:
            reason = f"{count:,} files, more than INFOANT_MAX_FILES ({self._max_files:,})"
            return Result(item, Outcome.SKIPPED, reason)
        files = [FileRecord(at, path, path, size) for at, (path, size) in enumerate(metadata.files)]
        record = TorrentRecord(
            infohash=metadata.infohash,
            infohash_v2=metadata.infohash_v2,
            raw_name=metadata.name,
            name=metadata.name or metadata.infohash,
            category=None,
            language=None,
            total_size=metadata.total_size,
            file_count=count,
            private=metadata.private,
            source=source,
            files=files[: self._max_files or None],
        )
        return Found(item, record)
