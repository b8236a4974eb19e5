"""Newznab's category numbers, and the part of the catalogue that each stands for."""

from typing import Any, NamedTuple

from infoant.catalogue.tables import FILM, SERIES, VIDEO
from infoant.search.filters import Section
from infoant.torrents.rules.releases import guess_release


class Category(NamedTuple):
    """A Newznab category's name, and the torrents that belong to it."""

    name: str
    section: Section


MOVIES, AUDIO, TV, BOOKS, OTHER = 2000, 3000, 5000, 7000, 8000

# A name without a resolution is SD, as release groups mean it.
_SD = range(720)
_HD = range(720, 2160)
_UHD = range(2160, 2**16)

CATEGORIES = {
    MOVIES: Category("Movies", Section(VIDEO, FILM)),
    2030: Category("Movies/SD", Section(VIDEO, FILM, _SD)),
    2040: Category("Movies/HD", Section(VIDEO, FILM, _HD)),
    2045: Category("Movies/UHD", Section(VIDEO, FILM, _UHD)),
    AUDIO: Category("Audio", Section("music")),
    4000: Category("PC", Section("program")),
    TV: Category("TV", Section(VIDEO, SERIES)),
    5030: Category("TV/SD", Section(VIDEO, SERIES, _SD)),
    5040: Category("TV/HD", Section(VIDEO, SERIES, _HD)),
    5045: Category("TV/UHD", Section(VIDEO, SERIES, _UHD)),
    5070: Category("TV/Anime", Section(VIDEO, SERIES, anime=True)),
    BOOKS: Category("Books", Section("book")),
    OTHER: Category("Other", Section("other")),
    8010: Category("Other/Misc", Section("picture")),
}


def parent_of(number: int) -> int:
    return number - number % 1000


def sections_of(numbers: set[int]) -> tuple[Section, ...]:
    """Returns the sections for these categories and their subcategories. Others are ignored."""
    chosen = (each for number, each in CATEGORIES.items() if {number, parent_of(number)} & numbers)
    return tuple(each.section for each in chosen)


def categories_of(torrent: dict[str, Any]) -> list[int]:
    """Returns the numbers of a torrent's categories, with their parents."""
    if torrent["category"] == VIDEO and not torrent["release"]:  # its name is not yet parsed
        torrent = torrent | {"release": guess_release(torrent["name"]).release._asdict()}
    own = {number for number, each in CATEGORIES.items() if each.section.holds(torrent)}
    return sorted({*own, *map(parent_of, own)}) or [OTHER]
