"""Turns text into the words that are indexed and looked for.

Catalogues hold its output, so a change here needs a migration that asks for a new backfill.
"""

import re
import unicodedata

import regex

from infoant.terms import UNSPACED

BREAK = "|"  # stands where no phrase may cross

_MAX_WORD = 64
_UNSPACED = f"[々〆〇{UNSPACED}]"
_LETTER = r"[\p{L}\p{N}\p{M}]"
_SPACED_WORD = f"[{_LETTER}--{_UNSPACED}]{{1,{_MAX_WORD}}}"
_TOKEN = regex.compile(rf"{_SPACED_WORD}|{_UNSPACED}|\n", regex.V1)
_ASCII_TOKEN = re.compile(rf"[a-z0-9]{{1,{_MAX_WORD}}}|\n")  # the same, at a third of the cost
_RUN = regex.compile(f"({_SPACED_WORD})|{_UNSPACED}+", regex.V1)
_GAP = regex.compile(rf"(?<={_UNSPACED})[^{_LETTER}\n]++(?={_UNSPACED})", regex.V1)
_JOINER = re.compile("['’・·]")
_APOSTROPHE = regex.compile(r"(?<=\p{L})['’](?=\p{L})")

# Accents and optional vowel points. The marks of kana and of Indic scripts make other letters.
_ACCENTS = "\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670\u20d0-\u20ff"
_PLAIN = dict(zip("øłđðħıæœþ", [*"olddhi", "ae", "oe", "th"], strict=True))  # no accent to drop
_VARIANTS = "\u00ad\ufe00-\ufe0f\U000e0100-\U000e01ef"
_MARK = re.compile(f"[{_ACCENTS}{_VARIANTS}]")
_UNPLAIN = re.compile(f"[{''.join(_PLAIN)}]")


def spell(text: str) -> str:
    """Its words, apart by spaces. In a script without spaces each character is a word, so that a
    phrase finds any substring. A line's end, or a gap in such a script, is a BREAK.
    """
    if (text := _fold(text)).isascii():
        words = _ASCII_TOKEN.findall(text)
    else:
        words = _TOKEN.findall(_GAP.sub("\n", text, concurrent=False), concurrent=False)
    return " ".join(words).replace("\n", BREAK)


def spell_apart(text: str) -> list[str]:
    """Each word by itself, and each run of a script without spaces as one phrase."""
    return [run[1] or " ".join(run[0]) for run in _RUN.finditer(_fold(text))]


def without_apostrophes(text: str) -> str:
    return _APOSTROPHE.sub("", text)


def with_joined_forms(text: str) -> str:
    """Adds each line again as people also type it: "Oceans" for "Ocean's", and without "・"."""
    if not _JOINER.search(text):
        return text
    lines = text.split("\n")
    joined = (without_apostrophes(line).replace("・", "").replace("·", "") for line in lines)
    return "\n".join(dict.fromkeys([*lines, *joined]))


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", text.replace("™", " ")).casefold()
    return unicodedata.normalize(
        "NFC", _UNPLAIN.sub(lambda at: _PLAIN[at[0]], _MARK.sub("", apart))
    )
