"""Finds blocked keywords and refused terms in names, by the same words as a search.

A term matches whole words, in any of their spellings. Unlike a search, it matches no prefix and no
part of a word, since what it matches is deleted.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from infoant.search.spelling import (
    BREAK,
    has_unspaced,
    letters_of,
    spell,
    with_joined_forms,
    without_apostrophes,
    words,
)
from infoant.search.terms import needle
from infoant.search.word_forms import (
    gapless_form,
    gapless_forms,
    joined_file_forms,
    joined_forms,
    simplified,
    with_digraphs,
    without_digraphs,
)

_DIGITS = re.compile(r"\d+")
# The vowels that "ö" gains as "oe" and "å" as "aa", and all that is no letter or digit.
_NOT_IN_A_CLUE = b"ea" + bytes(code for code in range(128) if not chr(code).isalnum())
_SHORTEST_JOINED = 3  # Shorter words make others by chance, as "He Art" makes "heart".


class _Letters(dict[int, str]):
    """A table for `str.translate` with each character's normalised letters. It fills on demand."""

    def __missing__(self, code: int) -> str:
        letters = simplified(letters_of(chr(code)))
        if code <= 0xFFFF:  # Outside text must not fill the table with a million rare characters.
            self[code] = letters
        return letters


_LETTERS = _Letters()


class _Phrase(NamedTuple):
    """One spelling of a term."""

    term: str  # as it was given
    words: str  # normalised, with a space before and after
    clue: str  # see `_clue`


class Terms:
    """A list of words and phrases to look for in a torrent's name and paths."""

    def __init__(self, terms: Iterable[str], *, beside_digits: Collection[str] = ()) -> None:
        """`beside_digits` has more terms, which match even with a number joined on to them."""
        self._beside_digits = beside_digits
        self._phrases = [
            _Phrase(term, f" {spelling} ", _clue(spelling))
            for term in dict.fromkeys([*terms, *beside_digits])
            for spelling in dict.fromkeys(filter(None, _spellings_of_term(term)))
        ]
        self._clues = list({phrase.clue for phrase in self._phrases})

    def first_in(self, names: Iterable[str]) -> str | None:
        """Returns the first term that occurs in the names, of which the first is the torrent's own.

        A phrase must lie within one name.
        """
        if not self._phrases:
            return None
        text = "\n".join([name.replace("\n", " ") for name in dict.fromkeys(names)])
        clues = _clue(text)
        if not any(map(clues.__contains__, self._clues)):
            return None
        spelt = f" {f' {BREAK} '.join(_spellings_of_names(text))} "
        without_digits = " ".join(["", *_DIGITS.sub(" ", spelt).split(), ""])
        # As in a search, a run of Chinese, Japanese or Korean is also found across a name's gaps.
        gapless = f" {f' {BREAK} '.join(chain(*map(gapless_forms, text.splitlines())))} "
        for phrase in (each for each in self._phrases if each.clue in clues):
            if phrase.words in (without_digits if phrase.term in self._beside_digits else spelt):
                return phrase.term
            if has_unspaced(phrase.words) and needle(gapless_form(phrase.words)) in gapless:
                return phrase.term
        return None

    def occur_in(self, names: Iterable[str]) -> bool:
        return self.first_in(names) is not None


def _clue(text: str) -> str:
    """Returns the letters that all of a text's spellings share, for a quick first test.

    Those are its normalised letters without gaps, and without the vowels that digraphs add.
    """
    plain = text.lower() if text.isascii() else text.translate(_LETTERS)
    return plain.encode().translate(None, _NOT_IN_A_CLUE).decode()


def _spellings_of_term(term: str) -> Iterator[str]:
    """Yields the phrases that a term stands for."""
    for text in (term, with_digraphs(term), without_apostrophes(term)):
        own = words(simplified(text))
        yield spell(simplified(text))
        yield " ".join(own)
        yield from (each for each in _joined(text) if each == "".join(own))
        if "and" in own[1:-1]:  # A name may have "&" there.
            yield " ".join([own[0], *(each for each in own[1:-1] if each != "and"), own[-1]])


def _spellings_of_names(text: str) -> Iterator[str]:
    """Yields the normalised words of the lines of `text`, in each spelling that search knows."""
    lines = with_joined_forms(text)
    plain = simplified(spell(lines))
    yield plain
    yield simplified(spell(with_digraphs(lines)))
    yield " ".join(map(without_digraphs, plain.split()))
    name, _, paths = text.partition("\n")
    yield from _joined(name)
    yield from joined_file_forms(paths)


def _joined(name: str) -> Iterator[str]:
    """Yields the words that a name's neighbouring words make, such as `spiderman` and `swat`."""
    yield from joined_forms(words(name), shortest=_SHORTEST_JOINED)
    yield from joined_file_forms(name)
