"""Newznab's category numbers, and the part of the catalogue that each stands for."""

from typing import Any, NamedTuple

from infoant.catalogue.tables import FILM, SERIES, VIDEO
from infoant.search.filters import Section
from infoant.torrents.categories import ADULT
from infoant.torrents.rules.releases import guess_release


class Category(NamedTuple):
    """A Newznab category's name, and the torrents that belong to it."""

    name: str
    section: Section


MOVIES, AUDIO, TV, ANIME, XXX, BOOKS, OTHER = 2000, 3000, 5000, 5070, 6000, 7000, 8000

# A name without a resolution is SD, as release groups mean it.
_SD = range(720)
_HD = range(720, 2160)
_UHD = range(2160, 2**16)

CATEGORIES = {
    MOVIES: Category("Movies", Section(kind=FILM)),
    2030: Category("Movies/SD", Section(kind=FILM, lines=_SD)),
    2040: Category("Movies/HD", Section(kind=FILM, lines=_HD)),
    2045: Category("Movies/UHD", Section(kind=FILM, lines=_UHD)),
    AUDIO: Category("Audio", Section(("music",))),
    3010: Category("Audio/MP3", Section(("music",), subcategory="mp3")),
    3030: Category("Audio/Audiobook", Section(("music", "book"), subcategory="audiobook")),
    3040: Category("Audio/Lossless", Section(("music",), subcategory="lossless")),
    4000: Category("PC", Section(("program",))),
    TV: Category("TV", Section(kind=SERIES)),
    5030: Category("TV/SD", Section(kind=SERIES, lines=_SD)),
    5040: Category("TV/HD", Section(kind=SERIES, lines=_HD)),
    5045: Category("TV/UHD", Section(kind=SERIES, lines=_UHD)),
    ANIME: Category("TV/Anime", Section(kind=SERIES, anime=True)),
    XXX: Category("XXX", Section(label=ADULT)),
    BOOKS: Category("Books", Section(("book",))),
    7020: Category("Books/EBook", Section(("book",), subcategory="ebook")),
    7030: Category("Books/Comics", Section(("book",), subcategory="comic")),
    # Book clients ask for 8010 too, so pictures are only in its parent.
    OTHER: Category("Other", Section(("picture",))),
    8010: Category("Other/Misc", Section(("other",))),
}


def parent_of(number: int) -> int:
    return number - number % 1000


def sections_of(numbers: set[int]) -> tuple[Section, ...]:
    """Returns the sections for these categories and their subcategories. Others are ignored."""
    chosen = (each for number, each in CATEGORIES.items() if {number, parent_of(number)} & numbers)
    return tuple(each.section for each in chosen)


def categories_of(torrent: dict[str, Any], *, series_are_anime: bool = False) -> list[int]:
    """Returns the numbers of a torrent's categories, with their parents."""
    if ADULT in torrent["labels"]:
        return [XXX]
    if torrent["category"] == VIDEO and not torrent["release"]:  # its name is not yet parsed
        torrent = torrent | {"release": guess_release(torrent["name"]).release._asdict()}
    own = {number for number, each in CATEGORIES.items() if each.section.holds(torrent)}
    if series_are_anime and TV in own:
        own.add(ANIME)
    return sorted({*own, *map(parent_of, own)}) or [OTHER]
