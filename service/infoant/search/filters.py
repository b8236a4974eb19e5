"""The filters of a search, in two forms.

SQL conditions decide what matches. Facets, which are words in the text index, only narrow the rows
that need testing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, and_, false, func, or_, true

from infoant.catalogue.tables import release, torrent
from infoant.search.matching import Conditions, has_row
from infoant.search.terms import Group
from infoant.search.word_forms import facet, form, label_facet
from infoant.search.writing import ANIME, LONG_RANGE, SIZE_CLASSES, size_class, year_facet

_YEARS = range(1900, 2100)  # a dated show's season is its year


class Section(NamedTuple):
    """A part of the catalogue, finer than a category."""

    categories: tuple[str, ...] = ()  # any of them
    kind: str = ""  # of video, which `lines` and `anime` may narrow
    lines: range | None = None  # of the resolution, which counts as 0 if the name gives none
    anime: bool = False
    subcategory: str = ""
    label: str = ""

    def holds(self, row: dict[str, Any]) -> bool:
        """Returns whether a torrent's row belongs to this section."""
        if self.label:
            return self.label in row["labels"]
        if not self.kind:
            return row["category"] in self.categories and self.subcategory in (
                "",
                row["subcategory"],
            )
        fields = row["release"]
        if not fields:
            return False
        fits = self.lines is None or (fields["resolution"] or 0) in self.lines
        return fits and self.kind == fields["kind"] and (fields["anime"] or not self.anime)

    @property
    def condition(self) -> ColumnElement[bool]:
        if self.label:
            return _has_label(self.label)
        if self.subcategory:
            return torrent.c.subcategory == self.subcategory
        if not self.kind:
            return torrent.c.category.in_(self.categories)
        tests = [release.c.kind == self.kind, *([release.c.anime == true()] if self.anime else [])]
        if self.lines:
            lines = func.coalesce(release.c.resolution, 0)
            tests.append(lines.between(self.lines[0], self.lines[-1]))
        return _has_release(*tests)

    @property
    def facets(self) -> Group:
        """The index terms, of which each torrent in this section has one."""
        if self.label:
            return (label_facet(self.label),)
        if self.kind:
            return (ANIME if self.anime else facet(self.kind),)
        return tuple(map(facet, self.categories))


@dataclass(frozen=True)
class Filters:
    """The conditions that a torrent must meet, apart from its words."""

    category: str = ""
    language: str = ""
    min_size: int | None = None
    max_size: int | None = None
    since: datetime | None = None
    before: datetime | None = None
    kind: str = ""
    year: int | None = None
    season: int | None = None
    episode: int | None = None
    resolution: int | None = None
    air_date: date | None = None
    sections: tuple[Section, ...] | None = None  # any of them
    label: tuple[str, ...] = ()  # all of them
    no_label: tuple[str, ...] = ()
    verified: bool | None = None
    last_seen_before: datetime | None = None
    max_seeders: int | None = None  # A torrent without a count does not pass.
    # These two withhold a torrent even from a search for its hash.
    only_public: bool = False
    withheld_labels: tuple[str, ...] = ()

    @property
    def needs_labels(self) -> bool:
        """Whether any filter tests labels."""
        return bool(self.label or self.no_label or self.withheld_labels)

    def withholding(self) -> Conditions:
        """Returns the SQL conditions that hold even in a search for a hash."""
        public = [torrent.c.private == false()] if self.only_public else []
        return [*public, *(~_has_label(each) for each in self.withheld_labels)]

    @property
    def needs_releases(self) -> bool:
        """Whether any filter tests release fields, such as the season."""
        return bool(list(self._of_release())) or any(each.kind for each in self.sections or ())

    def conditions(self) -> dict[Column[Any], Conditions]:
        """Returns the SQL conditions, grouped by the column of `torrent` that they test.

        Those that no ordered scan can seek by are all under `category`.
        """
        size = torrent.c.total_size
        seen = torrent.c.first_seen
        others = [
            *([torrent.c.category == self.category] if self.category else []),
            *([torrent.c.language == self.language] if self.language else []),
            *([_has_release(*of_release)] if (of_release := list(self._of_release())) else []),
            *map(_has_label, self.label),
            *(~_has_label(each) for each in self.no_label),
            *self.withholding(),
        ]
        if self.max_size is not None:  # An imported row has the size 0 if that is not known.
            others.append((size > 0) | (torrent.c.verified == true()))
        if self.verified is not None:
            others.append(torrent.c.verified == (true() if self.verified else false()))
        if self.last_seen_before:
            others.append(torrent.c.last_seen < self.last_seen_before)
        if self.max_seeders is not None:
            others.append(torrent.c.seeders <= self.max_seeders)
        if self.sections is not None:
            others.append(or_(false(), *(each.condition for each in self.sections)))
        return {
            size: ([] if self.min_size is None else [size >= self.min_size])
            + ([] if self.max_size is None else [size <= self.max_size]),
            seen: ([seen >= self.since] if self.since else [])
            + ([seen < self.before] if self.before else []),
            torrent.c.category: others,
        }

    def facets(self) -> Iterator[Group]:
        """Yields groups of index terms. A torrent that passes has a term of each group."""
        yield from ((facet(each),) for each in (self.category, self.language, self.kind) if each)
        yield from ((label_facet(each),) for each in self.label)
        if self.year is not None:
            yield (year_facet(self.year),)
        if self.season is not None and self.season not in _YEARS:
            yield form(f"s{self.season}"), LONG_RANGE
        if self.episode is not None:
            yield form(f"e{self.episode}"), LONG_RANGE
        if self.resolution is not None:
            yield (form(f"{self.resolution}p"),)
        if self.sections:
            yield tuple(dict.fromkeys(term for each in self.sections for term in each.facets))

    def size_facets(self) -> Iterator[Group]:
        """Yields the facets of the size classes that pass.

        They are apart from the other facets because, on their own, the index of sizes is faster.
        """
        if self.min_size or self.max_size is not None:
            least = size_class(self.min_size or 0)
            most = SIZE_CLASSES[-1] if self.max_size is None else size_class(self.max_size)
            yield tuple(map(facet, range(least, max(least, most) + 1)))

    def _of_release(self) -> Iterator[ColumnElement[bool]]:
        """Yields the conditions on a torrent's release fields."""
        row = release.c
        equal = {row.year: self.year, row.resolution: self.resolution, row.air_date: self.air_date}
        for column, value in (equal | {row.kind: self.kind or None}).items():
            if value is not None:
                yield column == value
        season = self.season
        if season is not None:
            has_it = and_(row.season <= season, row.last_season >= season)
            if season == 1:  # Clients ask so for `E07` or `Part 2`, which name no season.
                has_it |= row.season.is_(None) & row.episode.is_not(None)
            if season in _YEARS:
                has_it |= row.air_date.between(date(season, 1, 1), date(season, 12, 31))
            yield has_it
        if self.episode is not None:
            yield and_(row.episode <= self.episode, row.last_episode >= self.episode)


def _has_label(label: str) -> ColumnElement[bool]:
    labels = torrent.c.labels
    return labels.is_not(None) & ("," + labels + ",").contains(f",{label},", autoescape=True)


def _has_release(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return has_row(release.c.torrent_id, torrent.c.id, conditions)
