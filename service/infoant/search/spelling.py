"""Turns text into the words that are indexed and looked for.

Catalogues hold its output, so a change here needs a migration that asks for a new backfill.
"""

import re
import unicodedata

BREAK = "|"  # no phrase matches across this

# Scripts that are written without spaces, so that each character stands as a word.
_UNSPACED_RANGES = (
    "々〆〇\u0e00-\u0e7f\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
_UNSPACED = f"[{_UNSPACED_RANGES}]"
_RUN = re.compile(f"{_UNSPACED}+")
# Marks, such as the vowel signs of Indic scripts, are part of a word, but not of \w.
_MARKS = "".join(c for c in map(chr, range(0xFFFF)) if unicodedata.category(c)[0] == "M")
_LETTERS = rf"\w{_MARKS}"
_SPACED_LETTER = rf"(?:[^\W{_UNSPACED_RANGES}]|[{_RUN.sub('', _MARKS)}])"
_MAX_WORD_LENGTH = 64
_TOKEN = re.compile(rf"[{_LETTERS}]{{1,{_MAX_WORD_LENGTH}}}|\n")
_TOKEN_AMONG_UNSPACED = re.compile(
    r"[\u4e00-\u9fa5\n]"  # The commonest come first, which only makes it faster.
    rf"|{_SPACED_LETTER}{{1,{_MAX_WORD_LENGTH}}}|[{_LETTERS}]"
)
_ASCII_GAPS = bytes(code if _TOKEN.match(chr(code)) else ord(" ") for code in range(256))
_GAP = re.compile(rf"[^{_LETTERS}\n](?<={_UNSPACED}.)[^{_LETTERS}\n]*+(?={_UNSPACED})")
_TERM = re.compile(rf"{_UNSPACED}(?: {_UNSPACED})*|[^ {BREAK}]+")
_GAPPED_RUN = re.compile(rf"{_UNSPACED}(?: (?:\{BREAK} )?{_UNSPACED})*")
_NO_LETTER = re.compile(r"[\W_\u0640]+")
_JOINER = re.compile("['’・·]")
_APOSTROPHE = re.compile(r"(?<=[^\W\d])['’](?=[^\W\d])")

# Accents, optional vowel points and variants. Not the marks of kana, which make other letters.
_MARK = re.compile(
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u0640\u064b-\u065f\u0670\u20d0-\u20ff"
    "\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)
# Plain spellings of the letters that Unicode does not decompose into a letter and an accent.
_PLAIN = dict(zip("øłđðħıæœþ", [*"olddhi", "ae", "oe", "th"], strict=True))
_UNPLAIN = re.compile(f"[{''.join(_PLAIN)}]")


def spell(text: str, *, keep_gaps: bool = True) -> str:
    """Returns the text's normalised words, joined by spaces.

    In a script without spaces each character is a word, so a phrase finds any substring. A line's
    end becomes a BREAK, and with `keep_gaps` so does a gap in such a script.
    """
    if not text.isascii():
        text = _MARK.sub("", unicodedata.normalize("NFKD", text.replace("™", " ")).casefold())
    text = text.lower().replace("_", " ")
    token = _TOKEN
    if not text.isascii():
        text = unicodedata.normalize("NFC", _UNPLAIN.sub(lambda at: _PLAIN[at[0]], text))
        if _RUN.search(text):
            text = _GAP.sub("\n", text) if keep_gaps else text
            token = _TOKEN_AMONG_UNSPACED
    else:  # the same result as below, in half the time
        found = text.encode().translate(_ASCII_GAPS).decode().replace("\n", f" {BREAK} ").split()
        if max(map(len, found), default=0) <= _MAX_WORD_LENGTH:
            return " ".join(found)
    return " ".join(token.findall(text)).replace("\n", BREAK)


def words(text: str) -> list[str]:
    """Returns the text's normalised words, without any BREAK."""
    return spell(text.replace("\n", " "), keep_gaps=False).split()


def letters_of(text: str) -> str:
    """Returns the letters and digits that `spell` would keep, without any marks or gaps."""
    folded = unicodedata.normalize("NFKD", text.replace("™", "")).casefold()
    return _UNPLAIN.sub(lambda at: _PLAIN[at[0]], _NO_LETTER.sub("", folded))


def has_unspaced(text: str) -> bool:
    """Returns whether the text has a character of a script that is written without spaces."""
    return _RUN.search(text) is not None


def gapped_runs(spelt: str) -> list[list[str]]:
    """Returns the parts of each run of unspaced script that has gaps. `spelt` is from `spell`."""
    return [run.split(f" {BREAK} ") for run in _GAPPED_RUN.findall(spelt) if BREAK in run]


def spell_apart(text: str) -> list[str]:
    """Returns the normalised words. A run of a script without spaces stays one phrase."""
    return _TERM.findall(spell(text))


def without_apostrophes(text: str) -> str:
    return _APOSTROPHE.sub("", text)


def with_joined_forms(text: str) -> str:
    """Returns the text with each line repeated as people also type it.

    That is without apostrophes ("Oceans" for "Ocean's") and without middle dots.
    """
    if not _JOINER.search(text):
        return text
    lines = text.split("\n")
    joined = (without_apostrophes(line).replace("・", "").replace("·", "") for line in lines)
    return "\n".join(dict.fromkeys([*lines, *joined]))
