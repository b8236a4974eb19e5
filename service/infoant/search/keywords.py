"""Finds blocked keywords and refused terms in names, by the same words as a search.

A term matches whole words, in any of their spellings. Unlike a search, it matches no prefix and no
part of a word, since what it matches is deleted.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from infoant.search.spelling import BREAK, spell, with_joined_forms, without_apostrophes, words
from infoant.search.word_forms import (
    can_be_joined,
    joined_file_forms,
    joined_forms,
    simplified,
    with_digraphs,
    without_digraphs,
)

_DIGITS = re.compile(r"\d+")
_NOT_IN_A_CLUE = bytes(code for code in range(128) if not chr(code).isalnum() or chr(code) in "ae")


class _Phrase(NamedTuple):
    """One spelling of a term."""

    term: str  # as it was given
    words: str  # normalised, with a space before and after
    clue: bytes  # see `_clue`


class Terms:
    """A list of words and phrases to look for in a torrent's name and paths."""

    def __init__(self, terms: Iterable[str], *, beside_digits: Collection[str] = ()) -> None:
        """The terms `beside_digits` also match where a number is joined on to them."""
        self._beside_digits = beside_digits
        self._phrases = [
            _Phrase(term, f" {spelling} ", _clue(spelling))
            for term in dict.fromkeys([*terms, *beside_digits])
            for spelling in dict.fromkeys(filter(None, _spellings_of_term(term)))
        ]

    def first_in(self, names: Iterable[str]) -> str | None:
        """Returns the first term that occurs in the names, of which the first is the torrent's own.

        A phrase must lie within one name.
        """
        if not self._phrases:
            return None
        text = "\n".join(name.replace("\n", " ") for name in names)
        clues = _clue(text)
        likely = [phrase for phrase in self._phrases if phrase.clue in clues]
        if not likely:
            return None
        spelt = f" {f' {BREAK} '.join(_spellings_of_names(text))} "
        without_digits = " ".join(["", *_DIGITS.sub(" ", spelt).split(), ""])
        for phrase in likely:
            if phrase.words in (without_digits if phrase.term in self._beside_digits else spelt):
                return phrase.term
        return None

    def occur_in(self, names: Iterable[str]) -> bool:
        return self.first_in(names) is not None


def _clue(text: str) -> bytes:
    """Returns the letters that all of a text's spellings share, for a quick first test.

    Those are its normalised letters without gaps, and without the vowels that digraphs add.
    """
    plain = text.lower() if text.isascii() else simplified(spell(text))
    return plain.encode().translate(None, _NOT_IN_A_CLUE)


def _spellings_of_term(term: str) -> Iterator[str]:
    """Yields the phrases that a term stands for."""
    for text in (term, with_digraphs(term), without_apostrophes(term)):
        own = words(simplified(text))
        yield " ".join(own)
        if all(map(can_be_joined, own)):
            yield "".join(own)
        if "and" in own[1:-1]:  # A name may have "&" there.
            yield " ".join([own[0], *(each for each in own[1:-1] if each != "and"), own[-1]])


def _spellings_of_names(text: str) -> Iterator[str]:
    """Yields the normalised words of the lines of `text`, in each spelling that search knows."""
    lines = with_joined_forms(text)
    plain = simplified(spell(lines, keep_gaps=False))
    yield plain
    yield simplified(spell(with_digraphs(lines), keep_gaps=False))
    yield " ".join(map(without_digraphs, plain.split()))
    name, _, paths = text.partition("\n")
    yield from joined_forms(words(name))
    yield from joined_file_forms(paths)
