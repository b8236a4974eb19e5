"""Finds the file that made a torrent match, where its name alone does not."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, select

from infoant.catalogue.tables import search, torrent_file
from infoant.core.sql.bulk import execute_among
from infoant.core.stages import run_alone
from infoant.search.query import Query
from infoant.search.spelling import spell
from infoant.search.terms import Group, needle
from infoant.search.writing import words_in

_MOST_FILES = 5000  # the index seldom covers more
_AT_A_TIME = 50  # torrents

_NAMES = select(search.c.torrent_id, search.c.name_words)
_PATHS = (
    select(torrent_file.c.torrent_id, torrent_file.c.path)
    .where(torrent_file.c.position < _MOST_FILES)
    .order_by(torrent_file.c.torrent_id, torrent_file.c.position)
)


def with_matched_files(
    connection: Connection, query: Query, rows: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """Returns the rows, each with `matched_file`: the path with the words that its name lacks."""
    ids = [row["id"] for row in rows] if query.wanted else []
    names = execute_among(connection, _NAMES, search.c.torrent_id, ids) if ids else ()
    missing = {
        each: [group for group in query.wanted if not _search_for(group)(words)]
        for each, words in names
    }
    ids = [each for each, groups in missing.items() if groups]
    matched = {}
    for start in range(0, len(ids), _AT_A_TIME):
        some = ids[start : start + _AT_A_TIME]
        files = execute_among(connection, _PATHS, torrent_file.c.torrent_id, some).all()
        for each, its_files in groupby(files, itemgetter(0)):
            matched[each] = _best([path for _, path in its_files], missing[each])
    return [row | {"matched_file": matched.get(row["id"])} for row in rows]


def _best(paths: list[str], groups: Sequence[Group]) -> str | None:
    """Returns the first path that has the most groups.

    Plain words are tried first, since they are quicker to make than word forms and usually suffice.
    """
    best = None
    most = 0
    searches = [_search_for(group) for group in groups]
    unseen = set(searches)
    spellings: list[Callable[[str], str]] = [lambda path: f" {spell(path)} ", _with_forms]
    for words_of in spellings:
        for path in paths if unseen else ():
            words = words_of(path)
            found = [has_group for has_group in searches if has_group(words)]
            unseen.difference_update(found)
            if len(found) > most:
                best = path
                most = len(found)
            if most == len(groups):
                return best
    return best


def _with_forms(path: str) -> str:
    """Returns a path's words together with their other forms, as the index has them."""
    return run_alone(words_in("", path.split("/"), videos=[path])).all_words


@lru_cache(256)
def _search_for(group: Group) -> Callable[[str], object]:
    """Returns a test of whether a string of words has a term of the group."""
    return re.compile("|".join(re.escape(needle(term)) for term in group)).search
