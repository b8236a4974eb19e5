"""Keeps each torrent's row of words. A deleted torrent's row goes with it, by the foreign key."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, Protocol

from sqlalchemy import Connection, delete, select

from infoant.catalogue.tables import VIDEO, posting, search, split_labels
from infoant.core.sql.bulk import insert_rows
from infoant.core.stages import Staged, run_together
from infoant.search.episodes import span
from infoant.search.postings import add_postings
from infoant.search.spelling import BREAK, spell, with_joined_forms
from infoant.search.word_forms import (
    LONGEST_RANGE,
    episode_forms,
    facet,
    form,
    gapless_forms,
    joined_file_forms,
    joined_forms,
    label_facet,
    name_facet,
    path_forms,
    release_forms,
    simplified,
    split_forms,
    umlaut_forms,
)

MAX_CHARACTERS = 32_000  # of a torrent's distinct folder and file names
_MOST_VIDEOS = 1000

# The stored names of the backfills that give older torrents labels, words and release fields.
LABELS_BACKFILL = "labels"
WORDS_BACKFILL = "search"
RELEASES_BACKFILL = "releases"

SIZE_CLASSES = range(22, 38)  # by the number of bits
ANIME = facet("anime")
LONG_RANGE = facet("long")  # of a release with too many episodes or seasons to index each


class Words(NamedTuple):
    """A row of the index: the name's words, and all words. Each has a space before and after."""

    name_words: str
    all_words: str


class IndexedFile(Protocol):
    """What the index reads of a file."""

    @property
    def path(self) -> str: ...


class IndexedRelease(Protocol):
    """What the index reads of a video's release fields."""

    @property
    def kind(self) -> str: ...
    @property
    def year(self) -> int | None: ...
    @property
    def season(self) -> int | None: ...
    @property
    def last_season(self) -> int | None: ...
    @property
    def episode(self) -> int | None: ...
    @property
    def last_episode(self) -> int | None: ...
    @property
    def resolution(self) -> int | None: ...
    @property
    def anime(self) -> bool: ...


class Indexed(Protocol):
    """What the index reads of a torrent, whether that is new or stored."""

    @property
    def name(self) -> str: ...
    @property
    def raw_name(self) -> str: ...
    @property
    def category(self) -> str | None: ...
    @property
    def language(self) -> str | None: ...
    @property
    def labels(self) -> str | None: ...
    @property
    def total_size(self) -> int: ...
    @property
    def files(self) -> Sequence[IndexedFile]: ...
    @property
    def release(self) -> IndexedRelease | None: ...


def words_of(torrent: Indexed) -> Staged[Words]:
    """Makes a torrent's row of words in stages, with the facets by which filters find it."""
    parts = "/".join([file.path for file in torrent.files]).replace("\n", " ").split("/")
    facets = [
        *map(facet, (torrent.category, torrent.language, size_class(torrent.total_size))),
        *map(name_facet, dict.fromkeys((torrent.name, torrent.raw_name))),
        *map(label_facet, split_labels(torrent.labels)),
        *(_facets_of(torrent.release) if torrent.release else ()),
    ]
    paths = [file.path for file in torrent.files[:_MOST_VIDEOS] if file.path != torrent.name]
    videos = paths if torrent.category == VIDEO else ()
    return words_in(torrent.name, parts, facets, videos=videos, release=torrent.release)


def words_in(
    name: str,
    others: Iterable[str] = (),
    facets: Sequence[str] = (),
    *,
    videos: Sequence[str] = (),
    release: IndexedRelease | None = None,
) -> Staged[Words]:
    """Makes the row of words for a name and other texts, in stages: see core/stages.py.

    No phrase matches across two of the texts. `videos` are paths that may state episodes.
    """
    name = name.replace("\n", " ")
    rest = "\n".join([each for each in dict.fromkeys(others) if each != name])[:MAX_CHARACTERS]
    name_words = _spelt(name)
    other_words = rest and _spelt(rest)
    yield
    name_forms = dict.fromkeys(
        chain(
            joined_forms(name_words.split()),
            split_forms(name),
            umlaut_forms(name, name_words),
            release_forms(name),
            _forms_of(release) if release else (),
        )
    )
    yield
    other_forms = dict.fromkeys(
        chain(
            split_forms(rest),
            joined_file_forms(rest),
            umlaut_forms(rest, other_words),
            path_forms(videos) if videos else (),
        )
    )
    yield
    in_name = _spaced(name_words, *map(form, name_forms), *gapless_forms(name))
    more = (form(each) for each in other_forms if each not in name_forms)
    return Words(in_name, in_name.rstrip() + _spaced(BREAK, other_words, *more, *facets))


def size_class(size: int) -> int:
    """Returns a size's class, which is its number of bits, kept within SIZE_CLASSES."""
    return min(max(size.bit_length(), SIZE_CLASSES[0]), SIZE_CLASSES[-1])


def year_facet(year: int) -> str:
    return facet(f"y{year}")


def _spelt(text: str) -> str:
    """Returns the text's normalised words, followed by any simplified Chinese spelling of them."""
    words = spell(with_joined_forms(text))
    simple = simplified(words)
    if simple == words:
        return words
    lines = (line for each in (words, simple) for line in each.split(f" {BREAK} "))
    return f" {BREAK} ".join(dict.fromkeys(lines))


def _forms_of(release: IndexedRelease) -> Iterator[str]:
    seasons = span(release.season, release.last_season)
    episodes = span(release.episode, release.last_episode)
    # Clients ask for an episode without a season as one of season 1.
    yield from episode_forms(seasons or span(1 if episodes else None, None), episodes)
    if release.resolution:
        yield f"{release.resolution}p"


def _facets_of(release: IndexedRelease) -> Iterator[str]:
    yield facet(release.kind)
    if release.year:
        yield year_facet(release.year)
    if release.anime:
        yield ANIME
    ranges = span(release.season, release.last_season), span(release.episode, release.last_episode)
    if max(map(len, ranges)) > LONGEST_RANGE:  # so its forms do not cover it
        yield LONG_RANGE


def _spaced(*parts: str) -> str:
    return f" {' '.join(filter(None, parts))} "


def add_words(connection: Connection, by_id: dict[int, Words]) -> None:
    """Inserts the rows of words for torrents, given by id."""
    rows = [(each, *by_id[each]) for each in sorted(by_id)]
    insert_rows(connection, search, ("torrent_id", *Words._fields), rows)
    add_postings(connection, posting, rows)


def reindex(connection: Connection, torrents: Mapping[int, Indexed]) -> None:
    """Brings torrents' rows of words up to date, writing only those that are missing or differ."""
    due = dict(zip(torrents, run_together(map(words_of, torrents.values())), strict=True))
    stale = []
    query = select(search).where(search.c.torrent_id.in_(due))
    for torrent_id, *words in connection.execute(query).all():
        if due[torrent_id] == tuple(words):
            del due[torrent_id]
        else:
            stale.append(torrent_id)
    if stale:
        connection.execute(delete(search).where(search.c.torrent_id.in_(stale)))
    add_words(connection, due)
