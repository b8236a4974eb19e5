"""Decides which of a site crawl's magnet links are withheld from the caches and from peers.

Only a torrent's file shows whether it is private. So a crawl takes its files first, and notes what
became of them under the keys below. Its magnet links come last, and look those keys up.
"""

from collections.abc import Sequence

from infoant.jobs.work import Item, Job, Outcome, Result

# The job has this key once a link that may be a torrent's file has given no answer.
UNREAD_FILE_KEY = b"unread file"

_LEFT_OUT = "its torrent file was read, and left out"
_MAY_BE_PRIVATE = (
    "it may be private, since a torrent file could not be read; to use magnet links alone, "
    "deny the files"
)


def left_out_key(infohash: str) -> bytes:
    """The key by which a job records that it read this torrent's file, and did not store it."""
    return b"left out " + bytes.fromhex(infohash[:40])


def beside_file_key(infohash: str) -> bytes:
    """The key by which a job records that a page offers this hash along with torrent files."""
    return b"with file " + bytes.fromhex(infohash[:40])


def withheld(job: Job, items: Sequence[Item]) -> list[Result]:
    """Returns a result for each of these unknown hashes that no source may be asked for."""
    if not (items and job.options.get("is_site_crawl")):
        return []
    keys = [key(item.text) for item in items for key in (left_out_key, beside_file_key)]
    taken = job.taken_among([UNREAD_FILE_KEY, *keys])
    results = []
    for item in items:
        # An operator's retry does not read the page again, and so must assume the worst.
        may_have_file = beside_file_key(item.text) in taken or job.options.get("is_partial")
        if left_out_key(item.text) in taken:
            results.append(Result(item, Outcome.SKIPPED, _LEFT_OUT))
        elif may_have_file and UNREAD_FILE_KEY in taken:
            results.append(Result(item, Outcome.SKIPPED, _MAY_BE_PRIVATE))
    return results
