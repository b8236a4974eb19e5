"""Finds the seasons, episodes and resolutions that a name or a search states outright."""

import re
from collections.abc import Iterator
from typing import NamedTuple

SEASON_WORDS = ("season", "saison", "staffel", "stagione", "temporada", "seizoen", "сезон")
EPISODE_WORDS = ("episode", "episodio", "folge", "серия", "эпизод", "ep")

_SEASON, _EPISODE = (f"(?:{'|'.join(words)})" for words in (SEASON_WORDS, EPISODE_WORDS))
_NOT_IN_A_WORD = r"(?<![a-zа-я\d])"
_NUMBER_ENDS = r"(?!\d|[pi]\b|[ .]?bit)"
_NOT_IN_AUDIO_CHANNELS = r"(?<!(?<!\d)\d[.,])"  # as in 5.1x48, but not after a year
_NO_CODEC_OR_BIT_RATE = "(?!26[45]|192|224|256|320|384|448|640|768)"
_HAN_DIGITS = "一二三四五六七八九十"
# A group's name is `s` (season) or `e` (episode), with `last_` for a range's end, and a digit that
# only keeps the names of the alternatives apart.
_MARK = re.compile(
    rf"""{_NOT_IN_A_WORD}(?:
        s(?P<s1>\d{{1,4}})[ ._x-]{{0,3}}ep?[ ._]?(?P<e1>\d{{1,5}})
            (?:(?:[ ._]?(?:-[ ._]?)?(?:s(?P=s1))?ep?|-)(?P<last_e1>\d{{1,5}}){_NUMBER_ENDS})*
      | {_NOT_IN_AUDIO_CHANNELS}(?P<s2>\d{{1,2}})[xх]{_NO_CODEC_OR_BIT_RATE}(?P<e2>\d{{2,3}})
            (?:(?:-(?P=s2)x|[x-])(?P<last_e2>\d{{2,3}}){_NUMBER_ENDS})*
      | (?:s|{_SEASON}s?[ ._]?)(?P<s3>\d{{1,2}})
            (?:[ ._,]{{1,2}}{_EPISODE}[ ._]?(?P<e3>\d{{1,3}})(?:-(?P<last_e3>\d{{1,3}}))?
              | (?:-s?|[ ._]to[ ._])(?P<last_s3>\d{{1,2}}))?(?![a-z])
      | (?:e|{_EPISODE}s?[ ._]{{0,2}}(?!(?:19|20)\d\d))(?P<e4>\d{{1,5}})
            (?:-(?:ep?)?(?P<last_e4>\d{{1,5}}))?(?:v\d)?(?![a-z])
      | (?P<e5>\d{{1,4}})v\d(?![a-z])
      | (?P<s7>\d{{1,2}})
            (?:(?:st|nd|rd|th)[ ._]season|[ ._]сезон(?![ ._:]+\d\d?(?![ ._\d-]*сери)\b))
            (?:[ ._,]{{1,2}}(?P<e7>\d{{1,3}})(?:-(?P<last_e7>\d{{1,3}}))?[ ._]сери[яий])?
    )(?!\d)
    | 第(?:(?P<s6>\d{{1,2}}|[{_HAN_DIGITS}])季
      | (?P<e6>\d{{1,4}})(?:-(?P<last_e6>\d{{1,4}}))?[话話集])""",
    re.IGNORECASE | re.VERBOSE,
)
# A further season after a season: with its own word, or the next number of a list.
_NEXT_SEASON = re.compile(
    rf"(?P<gap>[ ._,+&–-]{{1,3}}(?:(?:and|to)[ ._])?)(?P<word>s|{_SEASON}[ ._]?)?"
    r"(?P<number>\d{1,2})(?![^\W_])",
    re.IGNORECASE,
)
_LIST_GAP = re.compile("[,+&]|and", re.IGNORECASE)
# Cheap tests, which rule out most texts before the full patterns run. The first finds the like of
# "s1", "e2", "1x02", "07v2" and "ep. 3". It starts at the letter, since digits are commoner.
_MARK_CLUE = re.compile(r"[sevxх][\dp](?:(?<=[se]\d)|(?<=\d[vxх]\d)|(?<=ep).{0,2}\d)")
_MARK_WORD = re.compile("|".join(sorted({"第", *SEASON_WORDS, *EPISODE_WORDS} - {"ep"})))
_RESOLUTION_CLUE = re.compile(r"[pPiIxX×*kK](?<=\d.)")
_RESOLUTION = re.compile(
    r"(?=[\duf])"  # This only makes it faster.
    r"(?:(?<!\d)(?:(\d{3,4})[x×*](\d{3,4})(p?)(?!\d)|(\d{3,4})[pi](?![a-z]))"
    r"|(?<![a-z\d])(4k|uhd|8k|fhd)(?![a-z\d]))",
    re.IGNORECASE,
)
_LEADING_NUMBER = re.compile(r"\d{1,3}(?![^\W_])")
_NAMED = {"4k": 2160, "uhd": 2160, "8k": 4320, "fhd": 1080}
_BY_WIDTH = {1280: 720, 1920: 1080, 3840: 2160, 4096: 2160}  # a wide film has fewer lines
_LINES = range(144, 4321)


class EpisodeMark(NamedTuple):
    """A piece of text such as `S01E02`: its position, and the seasons and episodes it states.

    A range is empty if the mark does not state it.
    """

    start: int
    end: int
    seasons: range
    episodes: range


def may_have_marks(text: str) -> bool:
    """Returns False if a quick test shows that the text has no season or episode."""
    text = text.lower()
    return bool(_MARK_CLUE.search(text) or _MARK_WORD.search(text))


def marks_in(text: str) -> Iterator[EpisodeMark]:
    """Yields each mark of a season or an episode in the text."""
    match = _MARK.search(text) if may_have_marks(text) else None
    while match:
        given = {name[:-1]: _number(value) for name, value in match.groupdict().items() if value}
        seasons, episodes = (span(given.get(key), given.get(f"last_{key}")) for key in "se")
        mark = EpisodeMark(*match.span(), seasons, episodes)
        if not episodes:
            mark = _with_listed_seasons(mark, text)
        yield mark
        match = _MARK.search(text, mark.end)


def _with_listed_seasons(mark: EpisodeMark, text: str) -> EpisodeMark:
    """Returns a season's mark extended over a list, such as `S01 S02 S03` or `Season 1, 2 & 3`."""
    longer = mark
    bare_numbers = 0
    while following := _NEXT_SEASON.match(text, longer.end):
        number = int(following["number"])
        is_next = number == longer.seasons[-1] + 1
        if not (is_next or (following["word"] and number > longer.seasons[-1])):
            break
        longer = longer._replace(end=following.end(), seasons=span(mark.seasons[0], number))
        # One number after a plain gap may be an episode, as in "Season 1 - 02".
        is_bare = not (following["word"] or _LIST_GAP.search(following["gap"]))
        bare_numbers += is_bare
        if not is_bare or bare_numbers > 1:
            mark = longer
    return mark


def episodes_in_path(path: str) -> tuple[range, range]:
    """Returns the seasons and the episodes that a file's path states.

    A folder may give the season, and then a number at the start of the file's name is the episode.
    """
    marks = list(marks_in(path))[::-1]
    seasons = next((mark.seasons for mark in marks if mark.seasons), range(0))
    episodes = next((mark.episodes for mark in marks if mark.episodes), range(0))
    if seasons and not episodes and (number := _LEADING_NUMBER.match(path.rpartition("/")[2])):
        episodes = span(int(number[0]), None)
    return seasons, episodes


def _number(text: str) -> int:
    return _HAN_DIGITS.find(text) + 1 or int(text)


def span(first: int | None, last: int | None) -> range:
    """Returns the range from `first` to `last` inclusive, which is empty without a `first`."""
    return range(0) if first is None else range(first, max(first, last or 0) + 1)


def as_resolution(word: str) -> int | None:
    """Returns the number of lines if the whole word is a resolution, such as `720p`."""
    return resolution_in(word) if _RESOLUTION.fullmatch(word) else None


def resolution_in(text: str) -> int | None:
    """Returns the number of lines that the text states, if any.

    A number is preferred to a word, since `4K` may describe the source of a smaller copy.
    """
    if not (_RESOLUTION_CLUE.search(text) or "hd" in text.lower()):
        return None
    named = None
    for width, height, is_marked, lines, name in _RESOLUTION.findall(text):
        if name:
            named = named or _NAMED[name.lower()]
        elif (number := int(lines or height)) in _LINES:
            return max(number, _BY_WIDTH.get(int(width), 0)) if width and not is_marked else number
    return named
