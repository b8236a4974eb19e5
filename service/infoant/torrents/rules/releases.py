"""Reads the release names that follow the usual forms. The rest are for `release_model.py`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from operator import attrgetter
from typing import NamedTuple

from infoant.catalogue.tables import FILM, SERIES
from infoant.search.episodes import (
    EpisodeMark,
    episodes_in_path,
    marks_in,
    may_have_marks,
    resolution_in,
    span,
)
from infoant.torrents.storage.rows import FileRecord, Release

LONGEST_NAME = 400

_EXTRA_RATIO = 5  # a file under a fifth of the largest one's size is an extra, not an episode
_EXTENSION = re.compile(r"[ .](?:mkv|mp4|avi|m4v|mov|wmv|mpg|webm|rmvb|m2ts|ts|iso|rar)$", re.I)
_YEAR = re.compile(r"(?<=[ (\[.-])[(\[]?(19[2-9]\d|20[0-3]\d)[)\]]?(?![^\W_])")
_VIDEO_FILE = re.compile(r"\.(?:mkv|mp4|avi|m4v|mov|wmv|mpg|webm|rmvb|m2ts|ts)$", re.I)
_YEAR_FIRST = re.compile(r"(?<=[ .(\[-])((?:19|20)\d\d)[ .-](\d\d)[ .-](\d\d)(?![^\W_])")
_YEAR_LAST = re.compile(r"(?<=[ .(\[-])(\d\d)([ .-])(\d\d)\2((?:19|20)\d\d)(?![^\W_])")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_IN_WORDS = re.compile(
    rf"(?<=[ .(\[-])(\d\d?)(?:st|nd|rd|th)[ .]({'|'.join(_MONTHS)})[a-z]*[ .]((?:19|20)\d\d)\b",
    re.IGNORECASE,
)
_NUMBER_WORDS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_PART = re.compile(
    rf"(?<=[ .(\[-])(?:(?:part|pt)[ .]?(?P<part>\d\d?|{'|'.join(_NUMBER_WORDS)})"
    r"(?:[ .]?of[ .]?\d\d?)?|(?P<nth>\d\d?)[ .]?of[ .]?\d\d?)(?![^\W_])",
    re.IGNORECASE,
)
_ON_DISC = re.compile(r"\b(?:cd|dis[ck]|dvd|blu-?ray|bd|br)(?:rip|remux|\d)?\b|\.rar$", re.I)
_BROADCAST = re.compile(r"\b[hps]dtv\b", re.IGNORECASE)
_PACK = re.compile(r"\b(?:complete|collection|seasons?|series)\b", re.IGNORECASE)
_VIDEO_TAG = re.compile(
    r"(?<![a-z])(?:(?:360|480|540|576|720|1080|1440|2160)[pi]|[xh][ .]?26[45]|hevc|xvid|divx"
    r"|blu-?ray|remux|web[ .-]?(?:dl|rip)"
    r"|(?:bd|br|dvd|hd|tv|vhs|sat)[ -]?(?:rip|remux|scr)|[hps]dtv|hd-?(?:cam|ts)|telesync"
    r"|vostfr|uhd)(?![a-z])",
    re.IGNORECASE,
)
_FANSUB = re.compile(r"\[[^\[\]]+\] ?([^\[\]()]+?) - (\d{2,4})(?:v\d)? ?(?:[(\[]|$)")
_OTHER_SIGN_OF_VIDEO = re.compile(
    r"(?-i:[(\[](?!\d{8})[0-9A-F]{8}[)\]])"
    r"|^\[(?!manga|comic)[^\[\]]+\].*(?: - \d{2,3}\b| 0\d{1,2}$)"
    r"|\b(?:vhs|hd-tv|dvdr[59]|miniseries)\b|\bbd\b.{0,9}\d{3}x\d{3}"
    r"|\.(?:mkv|mp4|avi|wmv|mov)\b",
    re.IGNORECASE,
)
# These may or may not belong to the title, which only the model can tell.
_DOUBTFUL_TITLE = re.compile(
    r"[\[\](){}/|【】@]|^\d{1,3}[.-]\D|[ .]-[ .]\d"
    r"|\b(?:aka|complete|collection|www|season|series)\b"
    r"|\b(?:extended|unrated|uncut|remastered|edition|cut|imax|se|dc|german|french|dl|multi)$"
    r"|\d[ -]\d\d$|\dof\d"
    r"|[\u0400-\u1cff\u3040-\ud7af].*[a-z]{3}|[a-z]{3}.*[\u0400-\u1cff\u3040-\ud7af]",
    re.IGNORECASE,
)
_LOOSE_NUMBER = re.compile(
    r"^\W{1,3}\d{1,3}(?![^\W_])| - \d{1,4}(?![\w.])|\dof\d|\b(?:ep|cap)\b", re.IGNORECASE
)
# After a film's year, these may be a season or an episode in a form that the rules do not know.
_SMALL_NUMBER = re.compile(
    r"(?<![a-z\d])(?<!\d\.)(?<!part.)\d\d?(?![a-z\d]|\.\d)|\d[xe]\d\d?(?!\d)", re.IGNORECASE
)
_LEADING_BRACKETS = re.compile(r"^(?:\[[^\[\]]*\][ -]*)+")
_DOT = re.compile(r"(?<!\b[A-Z])\.(?! )|\.(?![A-Z]\b| )")  # but not those within "S.W.A.T"
_size_of = attrgetter("size")


class Guess(NamedTuple):
    """What the rules read in a name, and whether that is sure enough to do without the model."""

    release: Release
    is_sure: bool
    has_clear_year: bool = False  # It stands between the title and the tags.
    is_clear_film: bool = False  # It has such a year, and no sign of an episode or a pack.


def plain_release(name: str, files: Sequence[FileRecord]) -> Release | None:
    """Returns the release that a name of a usual form describes, or None for any other name."""
    guess = guess_release(name, files)
    return with_files(guess.release, files) if guess.is_sure else None


def corrected(release: Release, guess: Guess) -> Release:
    """Returns the model's release with what the name states clearly, as the rules have read it."""
    stated = guess.release
    if guess.has_clear_year or stated.air_date:
        release = release._replace(year=stated.year)
    is_pack = stated.season != stated.last_season
    is_exact = stated.season is not None and stated.episode is not None
    if is_pack or is_exact or stated.air_date or guess.is_clear_film:
        return stated._replace(title=release.title, year=release.year, anime=release.anime)
    if stated.episode is not None:
        return release._replace(
            kind=SERIES, episode=stated.episode, last_episode=stated.last_episode
        )
    return release


def has_video_tag(text: str) -> bool:
    """Returns whether the text has a tag such as 1080p, x264 or BluRay."""
    return _VIDEO_TAG.search(text) is not None


def is_video_release(name: str) -> bool:
    """Returns whether a name alone shows that an archive holds video."""
    name = name[:LONGEST_NAME].replace("_", " ")
    if has_video_tag(name) or _OTHER_SIGN_OF_VIDEO.search(name):
        return True
    return any(_is_surely_episode(mark) for mark in marks_in(name))


def _is_surely_episode(mark: EpisodeMark) -> bool:
    """Returns whether a mark surely names a season or an episode.

    It might be a product's model such as S7 or E46, a size such as 64x64, or a game's episode.
    """
    if mark.seasons and mark.episodes:
        return mark.seasons[0] != mark.episodes[0] or mark.seasons[0] < 16
    return mark.end - mark.start > 3 and bool(mark.seasons or mark.episodes[0] >= 10)


def guess_release(name: str, files: Sequence[FileRecord] = ()) -> Guess:
    """Returns the title, year, episodes and resolution that the rules find in a name."""
    whole = name[:LONGEST_NAME].replace("_", " ")
    name = _EXTENSION.sub("", whole)
    marks = list(marks_in(name)) or _parts_in(whole)
    is_one_video = _is_one_video(whole, files)
    has_season_in_title = is_one_video and _is_end_of_title(marks, name)
    if has_season_in_title:
        marks = []
    resolution = resolution_in(name)
    if not marks and (fansub := _FANSUB.match(name)):
        number = int(fansub[2])
        release = Release(
            SERIES, fansub[1], None, None, None, number, number, None, resolution, True
        )
        return Guess(release, _is_plain(fansub[1]) and not _YEAR.search(name[: fansub.end()]))

    tag = _VIDEO_TAG.search(name)
    aired_at, aired = _air_date(name)
    # The title and the year come before the first episode mark, video tag or date.
    end = min(marks[0].start if marks else len(name), tag.start() if tag else len(name), aired_at)
    years = list(_YEAR.finditer(name, 0, end))
    title = _title(name[: years[-1].start() if years else end])
    year = int(years[-1][1]) if years else aired.year if aired else None
    release = Release(
        SERIES if marks or aired else FILM,
        _LEADING_BRACKETS.sub("", title) or name,
        year,
        air_date=aired,
        resolution=resolution,
    )
    between = name[years[-1].end() : end] if years else ""
    has_clear_year = bool(years and end < len(name) and not between.strip(" .-[("))
    is_clear_film = False
    if marks:
        is_whole = bool(marks[0].seasons and marks[0].episodes) or (
            not marks[1:]
            and bool(marks[0].seasons)
            and not _LOOSE_NUMBER.search(name[marks[0].end :])
        )
        is_sure = is_whole and end == marks[0].start and not between.strip(" .-")
        release = _with_marks(release, marks)
    elif aired:
        is_sure = end == aired_at
    else:
        may_be_series = _LOOSE_NUMBER.search(between) or _SMALL_NUMBER.search(between)
        is_sure = bool(years and (tag or not between) and not may_be_series)
        may_be_pack = not is_one_video and _PACK.search(name)
        is_clear_film = has_clear_year and not (may_be_pack or _LOOSE_NUMBER.search(name))
    is_sure = is_sure and (has_season_in_title or _is_plain(title))
    return Guess(release, is_sure, has_clear_year, is_clear_film)


def _parts_in(name: str) -> list[EpisodeMark]:
    """Returns the mark of an episode that is written as `Part 2` or `3of6`, if the name has one.

    Films have parts too. They are told by their year, or by coming from a disc.
    """
    match = _PART.search(name)
    if not match or _ON_DISC.search(name):
        return []
    if match["part"] and _YEAR.search(name, match.end() if _BROADCAST.search(name) else 0):
        return []
    text = (match["part"] or match["nth"]).lower()
    number = _NUMBER_WORDS.index(text) + 1 if text in _NUMBER_WORDS else int(text)
    return [EpisodeMark(*match.span(), range(0), span(number, None))]


def _is_one_video(name: str, files: Sequence[FileRecord]) -> bool:
    main = _main_paths(files) or [name]
    return len(main) == 1 and _VIDEO_FILE.search(main[0]) is not None


def _main_paths(files: Sequence[FileRecord]) -> list[str]:
    """Returns the paths of the files that are too large to be extras."""
    largest = max(map(_size_of, files), default=0)
    return [file.path for file in files if file.size * _EXTRA_RATIO >= largest]


def _is_end_of_title(marks: list[EpisodeMark], name: str) -> bool:
    """Returns whether a name's only mark is in a film's title, as in `Open Season 2 2008`."""
    if len(marks) != 1 or len(marks[0].seasons) + len(marks[0].episodes) != 1:
        return False
    start, end, *_ = marks[0]
    if name[start:end].lower().startswith("episode"):
        return bool(_YEAR.search(name, end) and _ON_DISC.search(name))
    return name[start:end].lower().startswith("season") and bool(_YEAR.match(name, end + 1))


def with_files(release: Release, files: Sequence[FileRecord]) -> Release:
    """Returns the release, completed from its files' names where the torrent's name says less."""
    if not files:
        return release
    largest = max(files, key=_size_of)
    if not release.resolution:
        release = release._replace(resolution=resolution_in(largest.path))
    if release.season is not None or release.episode is not None or release.air_date:
        return release
    main = _main_paths(files)
    has_marks = len(files) > 1 and may_have_marks("\n".join(main))
    found = {each for each in map(episodes_in_path, main if has_marks else ()) if all(each)}
    if not found:  # the model takes an anime film for a series
        is_film = not main[1:] and release.anime
        return release._replace(kind=FILM) if is_film else release
    seasons = [each[0] for each, _ in found]
    release = release._replace(kind=SERIES, season=min(seasons), last_season=max(seasons))
    if len(found) == 1:
        [(_, episodes)] = found
        return release._replace(episode=episodes[0], last_episode=episodes[-1])
    return release


def _with_marks(release: Release, marks: list[EpisodeMark]) -> Release:
    """Returns the release with the first seasons and the first episodes that the marks give."""
    seasons = next((mark.seasons for mark in marks if mark.seasons), None)
    if seasons:
        release = release._replace(season=seasons[0], last_season=seasons[-1])
    episodes = next((mark.episodes for mark in marks if mark.episodes), None)
    if episodes:
        release = release._replace(episode=episodes[0], last_episode=episodes[-1])
    return release


def _air_date(name: str) -> tuple[int, date | None]:
    """Returns the position and the value of a name's date, or the name's length and None.

    A date such as 05.03.2025 is read with its day first, unless that gives no date.
    """
    readings = [(each.start(), each.groups()) for each in _YEAR_FIRST.finditer(name)]
    for match in _YEAR_LAST.finditer(name):
        first, _, second, year = match.groups()
        if not _ON_DISC.search(name):  # A film's title may end in numbers.
            readings += [
                (match.start(), (year, second, first)),
                (match.start(), (year, first, second)),
            ]
    for match in _IN_WORDS.finditer(name):
        month = str(_MONTHS.index(match[2].lower()) + 1)
        readings.append((match.start(), (match[3], month, match[1])))
    for start, parts in readings:
        with suppress(ValueError):
            return start, date(*map(int, parts))
    return len(name), None


def _title(text: str) -> str:
    return " ".join(_DOT.sub(" ", text).split()).rstrip(" -–([.,").lstrip(" -")


def _is_plain(title: str) -> bool:
    """Returns whether a title has nothing in it that might be a tag or an episode number."""
    return bool(title) and not _DOUBTFUL_TITLE.search(title)
