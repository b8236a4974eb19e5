"""Expands a typed word into the terms to look for. `word_forms.py` makes the indexed forms."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from infoant.search.episodes import as_resolution, marks_in
from infoant.search.spelling import has_unspaced
from infoant.search.word_forms import (
    can_be_joined,
    episode_forms,
    form,
    gapless_form,
    initialisms,
    joined_numbers,
    simplified,
    split_forms,
)

PREFIX = "*"  # ends a term that matches the start of a word
SHORTEST_PREFIX = 3  # unless it is typed with a "*"

# Terms, of which a match has at least one. A term is a word or a phrase, normalised by `spell`.
Group = tuple[str, ...]


def needle(term: str) -> str:
    """Returns the substring that a string of words contains if it has the term."""
    return f" {term[:-1]}" if term.endswith(PREFIX) else f" {term} "


def whole(group: Group) -> Group:
    """Returns the group with each prefix taken as a whole word."""
    terms = (_with_form(term[:-1]) if term.endswith(PREFIX) else [term] for term in group)
    return tuple(dict.fromkeys(term for some in terms for term in some))


def may_be_unfinished(word: str) -> bool:
    """Returns whether a word may match as a prefix.

    Numbers and codes may not: `s1e2` must not find S1E20, nor `720` find 7200.
    """
    is_code = word[0].isdigit() or release_terms(word)
    return len(word) >= SHORTEST_PREFIX and not (is_code or has_unspaced(word))


def alternatives(word: str) -> Group:
    """Returns the terms that a typed word may match: itself, and its other spellings."""
    if word.endswith(PREFIX):
        return (word, *(each for each in alternatives(word[:-1]) if each not in whole((word,))))
    if has_unspaced(word):
        return word, simplified(word), *([gapless_form(word)] if " " in word else [])
    if " " in word:  # a season or an episode
        return word, " ".join(reversed(word.split())), *release_terms(word)
    split = " ".join(split_forms(word))
    return *_with_form(word), *release_terms(word), *_same_numbers(word), *filter(None, [split])


def release_terms(text: str) -> list[str]:
    """Returns the index terms for a text that is just a season, an episode or a resolution."""
    for mark in marks_in(text):
        if (mark.start, mark.end) == (0, len(text)) and not (mark.seasons[1:] and " " in text):
            return [form(list(episode_forms(mark.seasons[:1], mark.episodes[:1]))[-1])]
    lines = as_resolution(text)
    return _with_form(f"{lines}p") if lines else []


def joined(words: Sequence[str]) -> list[list[str]]:
    """Returns, for each word, the terms in which it is joined with its neighbours."""
    terms: list[list[str]] = [[] for _ in words]
    for at, (left, right) in enumerate(pairwise(words)):
        if can_be_joined(left) and can_be_joined(right):
            terms[at] += _with_form(left + right)
            terms[at + 1] += _with_form(left + right)
    for _, run in groupby(range(len(words)), lambda at: len(words[at])):
        places = list(run)
        for letters in initialisms([words[at] for at in places]):
            for at in places:
                terms[at] += _with_form(letters)
    for is_number, run in groupby(range(len(words)), lambda at: words[at].isdigit()):
        places = list(run) if is_number else []
        for count, number in joined_numbers([words[at] for at in places]):
            for at in places[:count]:
                terms[at].append(number)
    return terms


def _with_form(word: str) -> list[str]:
    return [word] if " " in word else [word, form(word)]


def _same_numbers(word: str) -> Iterator[str]:
    """Yields the terms for a number that may be an episode, with any leading zeros.

    `07` may be one, but `7` and `2007` seldom are.
    """
    if word.isascii() and word.isdigit() and 2 <= len(word) <= 4 and (number := int(word)) < 1900:
        yield form(f"e{number}")
        yield from (f"{number:0{width}}" for width in (2, 3, 4))
