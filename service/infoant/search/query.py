"""Reads what a person types into a search box. No text is a syntax error."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from infoant.catalogue.spelling import spell, spell_apart, without_apostrophes

_QUOTES = '"“”„«»＂'
_TERM = re.compile(rf"((?<!\S)-)?(?:[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?|([^\s{_QUOTES}]+))")


class Order(StrEnum):
    RELEVANCE = "relevance"
    NEWEST = "newest"
    SIZE = "size"
    HITS = "hits"
    SEEDERS = "seeders"


@dataclass(frozen=True)
class Query:
    """Each term is one word or a phrase, normalised by `spell`."""

    wanted: tuple[str, ...] = ()
    unwanted: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Query":
        wanted: list[str] = []
        unwanted: list[str] = []
        narrow = without_apostrophes(re.sub("[－–−]", "-", text))
        for minus, quoted, bare in _TERM.findall(" ".join(narrow.split())):
            if minus:
                unwanted.append(spell(quoted or bare))
            else:
                wanted += [spell(quoted)] if quoted else spell_apart(bare)
        return cls(_distinct(wanted), _distinct(unwanted))

    @property
    def length(self) -> int:
        return sum(len(term.split()) for term in (*self.wanted, *self.unwanted))


@dataclass(frozen=True)
class Filters:
    category: str = ""
    language: str = ""
    min_size: int | None = None
    max_size: int | None = None
    since: datetime | None = None
    before: datetime | None = None


def _distinct(terms: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, terms)))
