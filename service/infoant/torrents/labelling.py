"""The backfill that gives labels to the torrents which an earlier release stored.

It also brings their release fields and their words up to date. It deletes nothing, and leaves their
names, categories and files as they are.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from infoant.catalogue.backfills import Backfill
from infoant.catalogue.tables import join_labels
from infoant.core.stages import run_alone
from infoant.search.writing import LABELS_BACKFILL
from infoant.torrents.releases import current_release, write_derived
from infoant.torrents.rules import Rules
from infoant.torrents.storage.rows import RawFile
from infoant.torrents.storage.stored import StoredTorrent, revise, torrent_backfill

_FEW_FILES = 20  # INFOANT_MAX_FILES is not likely to have cut so short a list.
_FAR_LARGER = 5  # times the largest stored file, which the hidden files must average


def labels_backfill(rules: Rules) -> Backfill:
    return torrent_backfill(LABELS_BACKFILL, partial(_label_page, rules))


def _label_page(rules: Rules, connection: Connection, page: list[StoredTorrent]) -> Counter[str]:
    pairs = [(old, _labelled(rules, old)) for old in page]
    revise(connection, [(old, new) for old, new in pairs if new != old])
    write_derived(connection, [replace(new, release=current_release(new)) for _, new in pairs])
    return Counter(seen=len(page))


def _labelled(rules: Rules, torrent: StoredTorrent) -> StoredTorrent:
    files = torrent.raw_files
    described = run_alone(
        rules.describe(
            torrent.raw_name,
            [*files, *_hidden_link(torrent, files)],
            torrent.total_size,
            private=torrent.private,
            complete=False,
        )
    )
    subcategory = described.subcategory if described.category == torrent.category else None
    return replace(torrent, labels=join_labels(described.labels), subcategory=subcategory)


def _hidden_link(torrent: StoredTorrent, files: list[RawFile]) -> list[RawFile]:
    """Returns a stand-in for a large file that version 1.0 took for advertising, if it did.

    That version kept no row of advertising, and hid link files of any size. No other rule of its
    could hide a file far larger than all the rest.
    """
    hidden = torrent.file_count - len(files)
    hidden_size = torrent.total_size - sum(file.size for file in files)
    largest = max((file.size for file in files), default=0)
    if hidden and len(files) <= _FEW_FILES and hidden_size > hidden * _FAR_LARGER * largest:
        return [RawFile(torrent.file_count, "hidden.lnk", hidden_size)]
    return []
