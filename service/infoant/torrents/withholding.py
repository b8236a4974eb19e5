"""Decides which of a site crawl's magnet links are withheld from the caches and from peers.

A torrent's file shows whether it is private, and so may the trackers in its magnet link. A crawl
takes its pages and files first, and notes what they showed under the keys below. Its magnet links
come last, and look those keys up.
"""

from collections.abc import Sequence
from urllib.parse import parse_qsl

from infoant.core.masking.addresses import masked
from infoant.jobs.work import Item, Job, Outcome, Result

# The job has this key once a link that may be a torrent's file has given no torrent.
UNREAD_FILE_KEY = b"unread file"

_LEFT_OUT = "left out by its torrent file"
_PRIVATE = "private by its magnet link, and without a file that could be read"
_MAY_BE_PRIVATE = (
    "possibly private, since a torrent file could not be read (to use magnet links alone, "
    "deny the files)"
)


def left_out_key(infohash: str) -> bytes:
    """The key by which a job records that it read this torrent's file, and did not store it."""
    return b"left out " + bytes.fromhex(infohash[:40])


def beside_file_key(infohash: str) -> bytes:
    """The key by which a job records that a page offers this hash along with torrent files."""
    return b"with file " + bytes.fromhex(infohash[:40])


def private_key(infohash: str) -> bytes:
    """The key by which a job records that `is_private_magnet` holds for this hash."""
    return b"private " + bytes.fromhex(infohash[:40])


def is_private_magnet(magnet: str) -> bool:
    """Returns whether a magnet link has trackers, and each of them holds a key."""
    if "tr" not in magnet:
        return False
    parameters = parse_qsl(magnet.partition("?")[2])
    trackers = [value for name, value in parameters if name.partition(".")[0] == "tr"]
    return bool(trackers) and all(masked(each) != each for each in trackers)


def withheld(job: Job, items: Sequence[Item]) -> list[Result]:
    """Returns a result for each of these unknown hashes that no source may be asked for."""
    if not (items and job.options.get("is_site_crawl")):
        return []
    kinds = (left_out_key, private_key, beside_file_key)
    taken = job.taken_among([UNREAD_FILE_KEY, *(key(each.text) for each in items for key in kinds)])

    def reason_for(infohash: str) -> str:
        if left_out_key(infohash) in taken:
            return _LEFT_OUT
        if private_key(infohash) in taken:
            return _PRIVATE
        # An operator's retry does not read the page again, and so must assume the worst.
        may_have_file = beside_file_key(infohash) in taken or job.options.get("is_partial")
        return _MAY_BE_PRIVATE if may_have_file and UNREAD_FILE_KEY in taken else ""

    reasons = {item: reason_for(item.text) for item in items}
    return [Result(item, Outcome.SKIPPED, reason) for item, reason in reasons.items() if reason]
