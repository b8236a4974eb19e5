"""Decides which known torrents get a hit, so that a request adds one however often it is tried."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection

from infoant.jobs.work import EarlierJob
from infoant.torrents.storage.receipts import Receipts, WriteResult

# Stands for a job in the receipts of the torrents that the later tries of misses have stored.
_LATER_TRIES = "later tries"


class HitRules(NamedTuple):
    """How one job counts hits."""

    adds_hits: bool = True
    aliases: bool = False  # one torrent may come under several names
    is_later_try: bool = False
    counted: Collection[str] = frozenset()  # the hashes whose hit an earlier job has added
    keeps_trying_since: datetime | None = None  # as in EarlierJob, for the first of those


def take_over_hits(connection: Connection, earlier: Sequence[EarlierJob]) -> set[str]:
    """Returns the hashes that these jobs have given a hit, and keeps them from giving any more.

    A job that was cut short may have stored items that it reports as cancelled, and may still have
    a write under way.
    """
    counted = set()
    for job in earlier:
        marks = {
            WriteResult.STORED,
            WriteResult.KNOWN,
            *([WriteResult.REPEATED] if job.is_same_request else []),
        }
        items = {str(number): texts for number, texts in job.chunks.items()}
        receipts = Receipts(connection, job.uuid)
        receipts.load_all()
        for (subject, position), mark in receipts.marks.items():
            if mark in marks:
                counted.add(items[subject][position] if subject in items else subject)
        for number in job.cut_short:
            receipts.close(str(number))
        receipts.save()
    return counted


def note_stored_by_later_try(connection: Connection, hashes: Collection[str]) -> None:
    """Records that a later try stored these.

    A new row starts with one hit, which then stands for a request that missed the torrent.
    """
    receipts = Receipts(connection, _LATER_TRIES)
    receipts.load(hashes)
    for infohash in hashes:
        receipts.put(infohash, 0, WriteResult.STORED)
    receipts.save()


def claim_hits_of_later_tries(
    connection: Connection, hashes: Collection[str], since: datetime
) -> set[str]:
    """Returns those whose first hit was on behalf of this request. Each can be claimed once."""
    receipts = Receipts(connection, _LATER_TRIES)
    receipts.load(hashes)
    claimed = {
        infohash
        for infohash, written_at in receipts.written_at.items()
        if written_at >= since and receipts.get(infohash) == WriteResult.STORED
    }
    for infohash in claimed:
        receipts.put(infohash, 0, WriteResult.KNOWN)
    receipts.save()
    return claimed
