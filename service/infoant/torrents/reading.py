"""Turns a torrent's metadata into the record to store, or into the reason for storing none."""

from typing import NamedTuple

from infoant.catalogue.tables import join_labels
from infoant.core import events
from infoant.core.settings import Settings
from infoant.core.stages import Staged
from infoant.jobs.work import Found, Item, Outcome, Result
from infoant.torrents.metadata.envelope import Envelope
from infoant.torrents.metadata.parsing import Metadata, UnreadableTorrent, read_metadata
from infoant.torrents.rules import Rules
from infoant.torrents.sources.archive import Archive, archive_content
from infoant.torrents.storage.rows import TorrentRecord


class ParsedTorrent(NamedTuple):
    """A torrent that is ready to be stored, with its file for the archive if one is kept."""

    record: TorrentRecord
    for_archive: bytes | None


class Skip(NamedTuple):
    """Why a torrent is not stored."""

    reason: str
    cause: str  # the same, without the torrent's own figures
    is_unwanted: bool = True  # The rules keep it out, and not merely the limit on files.


class Unwanted(Result):
    """The result for a torrent that the rules keep out."""


REFUSED = Skip("blocked by the rules", "blocked by the rules")


class Reader:
    """Parses torrents, and applies the rules and the limit on files."""

    def __init__(self, rules: Rules, settings: Settings) -> None:
        self.rules = rules
        self._max_files = settings.max_files
        self._truncate = settings.over_max_files == "truncate"
        self._archiving = settings.archive_dir is not None

    def read(
        self, item: Item, envelope: Envelope, source: str
    ) -> Staged[Found[ParsedTorrent] | Result]:
        """Gives the torrent's record to store, or else its result: skipped, or a parse error.

        Each `yield` ends a stage: see core/stages.py.
        """
        events.match_started(infohash=item.text)
        yield
        try:
            metadata = read_metadata(envelope)
        except UnreadableTorrent as error:
            events.match_failed(infohash=item.text, field=error.field, cause=error.problem)
            return Result(item, Outcome.PARSE_ERROR, str(error))
        if metadata.undecodable:
            cause = "some bytes of its names are neither UTF-8 nor in its declared encoding"
            events.match_undecodable(infohash=item.text, cause=cause)
        files = [(position, path, size) for position, (path, size) in enumerate(metadata.files)]
        yield
        record = yield from self.record_of(metadata, files, len(files), source)
        if record is not REFUSED:  # Nothing but a refused torrent's hash is logged.
            events.match_succeeded(infohash=item.text, files=len(files))
        if isinstance(record, Skip):
            kind = Unwanted if record.is_unwanted else Result
            return kind(item, Outcome.SKIPPED, record.reason, cause=record.cause)
        archiving = self._archiving and source != Archive.name
        return Found(item, ParsedTorrent(record, archive_content(envelope) if archiving else None))

    def record_of(
        self, metadata: Metadata, files: list[tuple[int, str, int]], file_count: int, source: str
    ) -> Staged[TorrentRecord | Skip]:
        """Applies the rules. `files` has the position, path and size of each file that is known."""
        if self.rules.refuse(metadata.name, [path for _, path, _ in files]):
            return REFUSED
        if 0 < self._max_files < file_count and not self._truncate:
            limit = f"INFOANT_MAX_FILES ({self._max_files:,})"
            reason = f"{file_count:,} files, more than {limit}"
            return Skip(reason, f"with more files than {limit}", is_unwanted=False)
        yield
        description = yield from self.rules.describe(
            metadata.name,
            files,
            metadata.total_size,
            private=metadata.private,
            complete=len(files) == file_count,
        )
        label = self.rules.skipping(description.labels)
        if label:
            return skip_for(label)
        return TorrentRecord(
            infohash=metadata.infohash,
            infohash_v2=metadata.infohash_v2,
            raw_name=metadata.name,
            name=description.name or metadata.infohash,
            category=description.category,
            language=description.language,
            total_size=metadata.total_size,
            file_count=file_count,
            private=metadata.private,
            source=source,
            files=description.files[: self._max_files or None],
            release=description.release,
            labels=join_labels(description.labels),
            subcategory=description.subcategory,
            adverts=list(description.adverts)[: self._max_files or None],
        )


def skip_for(label: str) -> Skip:
    return Skip(f"labelled {label}", f"labelled {label}")
