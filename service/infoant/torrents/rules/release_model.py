"""Reads the release names that have no usual form, with neurelease's small neural model.

It takes about as long as crawling three torrents, so no job waits for it.
"""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import cache
from importlib.util import find_spec
from threading import Lock
from typing import Any

from infoant.catalogue.tables import FILM, SERIES
from infoant.torrents.rules.releases import LONGEST_NAME, corrected, guess_release
from infoant.torrents.storage.rows import FileRecord, Release

_LARGEST_NUMBER = 99_999
_ONE_AT_A_TIME = Lock()


def model_release(name: str, files: Sequence[FileRecord] = ()) -> Release:
    """Returns the release that a name describes.

    Where the model cannot be installed, as on Linux for ARM, this is the rules' best guess.
    """
    guess = guess_release(name, files)
    with _ONE_AT_A_TIME:
        parser = _parser()
        parsed = parser and parser.parse(name[:LONGEST_NAME])
    if not (parser and parsed.valid):
        return guess.release
    season, last_season = _numbers(parsed.season, parsed.season_end)
    episode, last_episode = _numbers(parsed.episode, parsed.episode_end)
    is_series = parsed.content == "series"
    if episode is None and (season is not None or parsed.content != "movie"):
        episode, last_episode = _numbers(parsed.absolute_episode, parsed.absolute_episode_end)
    aired = None
    with suppress(ValueError):
        aired = parsed.date and date(parsed.date.year, parsed.date.month, parsed.date.day)
    is_series |= season is not None or episode is not None
    release = Release(
        SERIES if is_series else FILM,
        _title(parsed) or guess.release.title,
        _numbers(parsed.year, None)[0],
        season,
        last_season,
        episode,
        last_episode,
        aired if is_series else None,
        guess.release.resolution,
        bool(parsed.anime),
    )
    return corrected(release, guess)


@cache
def _parser() -> Any:
    """Returns the model's parser, loaded on first use, or None if it is not installed."""
    if not find_spec("neurelease"):
        return None
    from neurelease import Parser

    return Parser(threads=1)


def _numbers(first: int | None, last: int | None) -> tuple[int | None, int | None]:
    """Returns a range's first and last number within the stored limits, or two Nones."""
    if first is None or not 0 <= first <= _LARGEST_NUMBER:
        return None, None
    return int(first), int(min(max(first, last or 0), _LARGEST_NUMBER))


def _title(parsed: Any) -> str:
    """Returns the title with any brand, such as "Marvel's", which the model sets apart."""
    title = str(parsed.title or "")
    brand = str(parsed.franchise_prefix or "")
    return f"{brand} {title}" if title and brand and brand not in title else title
