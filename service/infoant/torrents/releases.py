"""Gives stored videos their release fields: by the rules at once, and by the model later."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.tables import VIDEO
from infoant.search.writing import RELEASES_BACKFILL, WORDS_BACKFILL, reindex
from infoant.torrents.rules.release_model import model_release
from infoant.torrents.rules.releases import corrected, guess_release, plain_release, with_files
from infoant.torrents.storage.releases import add_releases, drop_releases, latest_unparsed
from infoant.torrents.storage.rows import Release
from infoant.torrents.storage.stored import StoredTorrent, torrent_backfill, with_ids

MODEL_PAGE = 100  # names; about a quarter of a second

_PAGES_TO_CHOOSE_FROM = 3


def write_derived(connection: Connection, torrents: Sequence[StoredTorrent]) -> None:
    """Brings the torrents' release fields and their words up to date."""
    drop_releases(connection, [each.id for each in torrents])
    add_releases(connection, {each.id: each.release for each in torrents if each.category == VIDEO})
    reindex(connection, {each.id: each for each in torrents})


def current_release(torrent: StoredTorrent) -> Release | None:
    """Returns a torrent's release as today's rules read it, keeping what only the model knew."""
    if torrent.category != VIDEO:
        return None
    guess = guess_release(torrent.name, torrent.files)
    if guess.is_sure:
        return with_files(guess.release, torrent.files)
    return torrent.release and with_files(corrected(torrent.release, guess), torrent.files)


def _fill_page(connection: Connection, page: list[StoredTorrent]) -> Counter[str]:
    write_derived(connection, [replace(each, release=_by_rules(each)) for each in page])
    return Counter(seen=len(page))


# For torrents from before there was an index, and from before there were release fields. Until the
# second has run, a search finds them only by their plain words.
INDEX_WORDS = torrent_backfill(WORDS_BACKFILL, _fill_page)
FILL_RELEASES = torrent_backfill(RELEASES_BACKFILL, _fill_page)


def parse_waiting(catalogue: Catalogue, most: int = MODEL_PAGE) -> int:
    """Gives some of the latest waiting names to the model, and returns how many.

    The model runs outside any transaction.
    """
    latest = catalogue.read(partial(latest_unparsed, most=_PAGES_TO_CHOOSE_FROM * most))
    # By chance, so that several workers seldom take the same.
    ids = random.sample(latest, min(most, len(latest)))
    if ids:
        torrents = catalogue.read(partial(with_ids, ids=ids))
        parsed = {(each.id, each.name): _by_model(each) for each in torrents}
        catalogue.write(partial(_write_parsed, ids, parsed))
    return len(ids)


def _by_rules(torrent: StoredTorrent) -> Release | None:
    if torrent.release or torrent.category != VIDEO:
        return torrent.release
    return plain_release(torrent.name, torrent.files)


def _by_model(torrent: StoredTorrent) -> Release:
    files = torrent.files
    return _by_rules(torrent) or with_files(model_release(torrent.name, files), files)


def _write_parsed(
    ids: list[int], parsed: dict[tuple[int, str], Release], connection: Connection
) -> None:
    """Stores what the model read.

    The torrents are read again, since `reclassify` may have changed or deleted some.
    """
    drop_releases(connection, ids)
    torrents = [
        replace(each, release=parsed.get((each.id, each.name)) if each.category == VIDEO else None)
        for each in with_ids(connection, ids)
    ]
    write_derived(connection, torrents)
