"""Reads what a person types into a search box. No text is a syntax error."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import chain
from typing import NamedTuple, TypeVar

from infoant.search.episodes import marks_in
from infoant.search.spelling import spell, spell_apart, without_apostrophes
from infoant.search.terms import (
    PREFIX,
    Group,
    alternatives,
    joined,
    may_be_unfinished,
    release_terms,
    whole,
)
from infoant.search.word_forms import digraph_spellings, form, name_facet

T = TypeVar("T")

_QUOTES = '"“”„«»＂'
_TERM = re.compile(rf"((?<!\S)-)?(?:[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]?|([^\s{_QUOTES}]+))")
_SIGNS = str.maketrans("－–−＊", "---*")


class Order(StrEnum):
    """The orders in which results can be listed."""

    RELEVANCE = "relevance"
    NEWEST = "newest"
    SIZE = "size"
    HITS = "hits"
    SEEDERS = "seeders"


class _Typed(NamedTuple):
    """One term as it was typed: the text between two spaces, or between two quotes."""

    words: list[str]
    is_quoted: bool = False


@dataclass(frozen=True)
class Query:
    """A parsed search text. A match has a term of each `wanted` group, and no `unwanted` term."""

    wanted: tuple[Group, ...] = ()
    unwanted: tuple[str, ...] = ()
    exact: str = ""  # the facet of a name that is the whole text: it matches whatever the rest says
    in_name: bool = False  # the name alone must have what is wanted

    @classmethod
    def parse(cls, text: str) -> "Query":
        choices, unwanted = _read(text)
        if not (choices or unwanted):  # punctuation alone may still be a whole name
            return cls(((name_facet(text),),)) if text.strip() else cls()
        if choices:
            _make_last_a_prefix(choices[-1][-1])
        digraphs = digraph_spellings(text)
        groups = (_distinct(_with_spellings(group, digraphs)) for group in _groups(choices))
        return cls(_distinct(groups), _distinct(unwanted), name_facet(text))

    @property
    def has_terms(self) -> bool:
        return bool(self.wanted or self.unwanted)

    @property
    def unwanted_as_typed(self) -> list[str]:
        """The excluded terms, without the other forms that were added to them."""
        return [term for term in self.unwanted if not term.endswith(form(""))]

    @property
    def tiers(self) -> tuple["Query", ...]:
        """Queries from the strictest to this one. An earlier one's matches are more relevant."""
        in_whole = replace(self, wanted=tuple(map(whole, self.wanted)))
        pairs = ((replace(each, in_name=True), each) for each in (in_whole, self))
        return _distinct(chain(*pairs)) if self.wanted else (self,)


def with_prefixes(text: str) -> str:
    """Returns a search text in which each plain word also matches the words that start with it."""

    def starred(term: re.Match[str]) -> str:
        minus, _, bare = term.groups()
        is_plain = bare and not minus and bare[-1].isalpha() and bare.lower() not in ("or", "and")
        is_last = term.end() == len(text)  # That word is a prefix anyway.
        return term[0] + PREFIX if is_plain and not is_last else term[0]

    return _TERM.sub(starred, text)


def _read(text: str) -> tuple[list[list[_Typed]], list[str]]:
    """Returns the wanted terms and the excluded ones. Terms that `OR` links share one list."""
    choices: list[list[_Typed]] = []
    unwanted = []
    follows_or = False
    parts = _TERM.findall(
        _join_mark_words(" ".join(without_apostrophes(text.translate(_SIGNS)).split()))
    )
    for at, (minus, quoted, bare) in enumerate(parts):
        words = [spell(quoted)] if quoted else _words(bare)
        if not any(words):
            continue
        if minus:
            unwanted.append(spell(quoted or bare) + PREFIX * words[-1].endswith(PREFIX))
            if not quoted:
                unwanted += release_terms(unwanted[-1])
        elif bare.lower() == "and" and choices and parts[at + 1 :]:
            continue  # a name may have "&" there, or nothing
        elif bare == "OR" and choices and not follows_or and parts[at + 1 :]:
            follows_or = True
        else:
            if not follows_or:
                choices.append([])
            choices[-1].append(_Typed(words, bool(quoted)))
            follows_or = False
    return choices, unwanted


def _join_mark_words(text: str) -> str:
    """Returns the text with dots in marks such as `season 1`, so that each stays one term."""
    for start, end, *_ in marks_in(text):
        if " -" not in (mark := text[start:end]):
            text = text[:start] + mark.replace(" ", ".") + text[end:]
    return text


def _words(text: str) -> list[str]:
    """Returns the normalised words of an unquoted term, keeping the `*` of a prefix."""
    mark = spell(text)
    if release_terms(mark) and PREFIX not in text:
        return [mark]
    *starred, rest = map(spell_apart, text.split(PREFIX))
    return [*chain(*([*words[:-1], words[-1] + PREFIX] for words in starred if words)), *rest]


def _make_last_a_prefix(typed: _Typed) -> None:
    """Lets the last word match as a prefix, since the user may not have finished it."""
    words, is_quoted = typed
    if not (is_quoted or words[-1].endswith(PREFIX)) and may_be_unfinished(words[-1]):
        words[-1] += PREFIX


def _groups(choices: list[list[_Typed]]) -> Iterator[Group]:
    """Yields the groups of alternative terms that a match must have."""
    in_a_row: list[str] = []
    for choice in choices:
        if len(choice) == 1 and not choice[0].is_quoted:
            in_a_row += choice[0].words
        else:
            yield from _groups_of_words(in_a_row)
            yield tuple(chain(*map(_as_one, choice)))
            in_a_row = []
    yield from _groups_of_words(in_a_row)


def _groups_of_words(words: list[str]) -> Iterator[Group]:
    """Yields a group for each word: its spellings, and its forms joined with a neighbour."""
    for word, neighbours in zip(
        words, joined([each.rstrip(PREFIX) for each in words]), strict=True
    ):
        yield *alternatives(word), *neighbours


def _with_spellings(group: Group, spellings: Mapping[str, str]) -> Group:
    """Returns the group with the other spelling of each word that has one."""
    words = (term.removesuffix(PREFIX) for term in group)
    return *group, *(spellings[word] for word in words if word in spellings)


def _as_one(typed: _Typed) -> Group:
    """Returns the group for a term that must stay whole. Beside `OR`, `spider-man` is a phrase."""
    if typed.is_quoted:
        return tuple(typed.words)
    start = [word.rstrip(PREFIX) for word in typed.words[:-1]]
    phrase, one_word = (space.join([*start, typed.words[-1]]) for space in (" ", ""))
    return phrase, *alternatives(one_word)


def _distinct(items: Iterable[T]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(items))
