"""Finds words and phrases in names, whatever their case, their width and their separators."""

import re
import unicodedata
from collections.abc import Iterable

# Scripts that are written without spaces, so that each character stands as a word.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_WORD = re.compile(rf"[{UNSPACED}]|[^\W\d_{UNSPACED}]+|\d+|\n")
_UNSPACED = re.compile(f"[{UNSPACED}]")


def has_unspaced(text: str) -> bool:
    """Returns whether the text has a character of a script that is written without spaces."""
    return _UNSPACED.search(text) is not None


def words(text: str) -> list[str]:
    """Returns the text's words, with case and width folded."""
    return _WORD.findall(_fold(text))


class Terms:
    """A list of words and phrases to look for in names."""

    def __init__(self, terms: Iterable[str]) -> None:
        phrases = filter(None, map(words, terms))
        self._phrases = [(max(phrase, key=len), f" {' '.join(phrase)} ") for phrase in phrases]

    def occur_in(self, names: Iterable[str]) -> bool:
        """Returns whether any term occurs in the names. A phrase must lie within one name."""
        if not self._phrases:
            return False
        text = _fold("\n".join(name.replace("\n", " ") for name in names))
        # Splitting into words is the costly part, and is seldom needed.
        likely = [phrase for clue, phrase in self._phrases if clue in text]
        if not likely:
            return False
        spaced = f" {' '.join(_WORD.findall(text))} "
        return any(phrase in spaced for phrase in likely)


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
