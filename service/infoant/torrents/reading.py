"""Turns a verified torrent into the record to store, or into the reason for storing none."""

from typing import NamedTuple

from infoant.catalogue.tables import join_labels
from infoant.core import events
from infoant.core.settings import Settings
from infoant.jobs.work import Found, Item, Outcome, Result
from infoant.torrents.metadata.envelope import Envelope
from infoant.torrents.metadata.parsing import UnreadableTorrent, read_metadata
from infoant.torrents.rules import Rules
from infoant.torrents.sources.archive import Archive, archive_content
from infoant.torrents.storage.rows import TorrentRecord


class ParsedTorrent(NamedTuple):
    """A torrent that is ready to be stored, with its file for the archive if one is kept."""

    record: TorrentRecord
    for_archive: bytes | None


class Reader:
    """Parses torrents, and applies the rules and the limit on files."""

    def __init__(self, rules: Rules, settings: Settings) -> None:
        self._rules = rules
        self._max_files = settings.max_files
        self._truncate = settings.over_max_files == "truncate"
        self._archiving = settings.archive_dir is not None

    def read(self, item: Item, envelope: Envelope, source: str) -> Found[ParsedTorrent] | Result:
        """The torrent's record to store, or else its result: skipped, or a parse error."""
        events.match_started(infohash=item.text)
        try:
            metadata = read_metadata(envelope)
        except UnreadableTorrent as error:
            events.match_failed(infohash=item.text, field=error.field, cause=error.problem)
            return Result(item, Outcome.PARSE_ERROR, str(error))
        if self._rules.refuse(metadata.name, [path for path, _ in metadata.files]):
            return Result(item, Outcome.SKIPPED, "blocked by the rules")
        if metadata.undecodable:
            cause = "some bytes of its names are neither UTF-8 nor in its declared encoding"
            events.match_undecodable(infohash=item.text, cause=cause)
        count = len(metadata.files)
        total_size = metadata.total_size
        events.match_succeeded(infohash=item.text, files=count)
        if 0 < self._max_files < count and not self._truncate:
            reason = f"{count:,} files, more than INFOANT_MAX_FILES ({self._max_files:,})"
            cause = f"with more files than INFOANT_MAX_FILES ({self._max_files:,})"
            return Result(item, Outcome.SKIPPED, reason, cause=cause)

        files = [(position, path, size) for position, (path, size) in enumerate(metadata.files)]
        description = self._rules.describe(
            metadata.name, files, total_size, private=metadata.private
        )
        label = self._rules.skipping(description.labels)
        if label:
            return Result(item, Outcome.SKIPPED, f"labelled {label}")
        record = TorrentRecord(
            infohash=metadata.infohash,
            infohash_v2=metadata.infohash_v2,
            raw_name=metadata.name,
            name=description.name or metadata.infohash,
            category=description.category,
            language=description.language,
            total_size=total_size,
            file_count=count,
            private=metadata.private,
            source=source,
            files=description.files[: self._max_files or None],
            release=description.release,
            labels=join_labels(description.labels),
            subcategory=description.subcategory,
            adverts=list(description.adverts)[: self._max_files or None],
        )
        archiving = self._archiving and source != Archive.name
        return Found(item, ParsedTorrent(record, archive_content(envelope) if archiving else None))
