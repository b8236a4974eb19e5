"""The other ways in which people type a name's words. They are indexed beside the words.

Catalogues hold these, so a change here needs a migration that asks for a new backfill.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby, pairwise

import regex

from infoant.search.episodes import episodes_in_path, marks_in, may_have_marks, resolution_in
from infoant.search.spelling import gapped_runs, has_unspaced, spell

LONGEST_RANGE = 100  # of episodes or seasons

_JOINED_WORDS = 8  # from a name's start, which is where its title is
_JOINABLE = re.compile(r"\b(?:[a-z]++(?:-[a-z]++|[. ]s)|[a-z](?:\.[a-z]){2,31})\b", re.IGNORECASE)
_JOINABLE_CLUE = re.compile(r"[-. ](?:[sS]\b|[a-zA-Z](?:\.|(?<=-.)))")  # a quick look for the above
_LETTERS = re.compile(r"\D{3,}")
_RUN = re.compile("[0-9A-Za-zÀ-ɏЀ-ӿ]{4,64}")
_PART = regex.compile(r"\p{Lu}?\p{Ll}+|\p{Lu}+(?!\p{Ll})|\d+")
_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
_UMLAUT = re.compile("[äöüøå]")
_UMLAUT_CLUE = re.compile("[äöüøåÄÖÜØÅ\u212b\u0308\u030a]")  # in any case, and also decomposed
_WORD = re.compile(r"[^\W_]+")
# An "e" that may stand for an umlaut's dots. It does not in "Bauer", "queen", "blue" or "shoes".
_DIGRAPH_E = re.compile(r"e(?:(?<=[ao]e)|(?<=ue)(?<![aeoq]ue))(?![sd]?\b)")
# Without their "e", these English words would be other words: pot, pom, gust and Arial.
_NO_DIGRAPH = ("poet", "poem", "guest", "aerial")
_HAN_CODES = range(0x3400, 0xA000)
_HAN = re.compile(f"[{chr(_HAN_CODES[0])}-{chr(_HAN_CODES[-1])}]")


def form(word: str) -> str:
    """Returns a word marked as a derived form, which a prefix finds but a quoted word does not."""
    return f"{word}="


def facet(kind: object) -> str:
    """Returns the index word for a filter's value. No name can contain such a word."""
    return f"={kind}"


def label_facet(label: str) -> str:
    """Returns the facet for one of a torrent's labels."""
    return name_facet(f"\0{label}")


def name_facet(name: str) -> str:
    """Returns a facet for a whole name, so that pasting it finds it despite any `-` or quotes."""
    plain = " ".join(unicodedata.normalize("NFC", name).casefold().split()).encode(errors="replace")
    return facet(hashlib.blake2b(plain, digest_size=6).hexdigest())


def can_be_joined(word: str) -> bool:
    """Returns whether a word is all letters, of a script that is written with spaces."""
    return word.isalpha() and word < "\u0e00"  # in Unicode, those scripts come before Thai


def joined_forms(words: Sequence[str], *, shortest: int = 1) -> Iterator[str]:
    """Yields a name's words joined: `spiderman`, `swat` for S.W.A.T., and `911` for 9-1-1."""
    for left, right in pairwise(words[:_JOINED_WORDS]):
        is_long_enough = len(left) >= shortest and len(right) >= shortest
        if left != "the" and is_long_enough and can_be_joined(left) and can_be_joined(right):
            yield left + right
    yield from initialisms(words)
    for is_number, run in groupby(words[:_JOINED_WORDS], str.isdigit):
        if is_number:
            yield from (number for _, number in joined_numbers(list(run)))


def joined_numbers(numbers: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yields (2, "1122") and (3, "112263") for 11, 22 and 63: how many are joined, and the result.

    A year may follow the title's own numbers. Two digits, as in 5.1, are seldom a title.
    """
    for count in range(2, min(len(numbers), _JOINED_WORDS) + 1):
        number = "".join(numbers[:count])
        if len(number) > 2:
            yield count, number


def gapless_form(phrase: str) -> str:
    """Returns the term by which a phrase of Chinese, Japanese or Korean is found across gaps.

    Two characters often meet by chance, as 京都 does in "東京 都心". So a phrase of two is found
    across a gap only where both stand alone, as in "봄 꽃".
    """
    characters = simplified(phrase).split()
    return " ".join(map(form, characters)) if characters[2:] else form("".join(characters))


def is_gapless(term: str) -> bool:
    """Returns whether a term is one that `gapless_form` gives."""
    return term.endswith(form("")) and has_unspaced(term[0])


def gapless_forms(name: str) -> Iterator[str]:
    """Yields the terms that find a name's Chinese, Japanese or Korean without its gaps."""
    for parts in gapped_runs(spell(name)) if has_unspaced(name) else ():
        yield gapless_form(" ".join(parts))
        pairs = (pair for pair in pairwise(parts) if len("".join(pair)) == 2)
        yield from (gapless_form(" ".join(pair)) for pair in pairs)


def with_digraphs(text: str) -> str:
    """Returns the text as it is typed without umlauts: `moewe` for Möwe."""
    return unicodedata.normalize("NFC", text).lower().translate(_DIGRAPHS)


def digraph_spellings(text: str) -> dict[str, str]:
    """Returns each word that has an umlaut as `with_digraphs` spells it, by its normalised form."""
    if text.isascii() or not _UMLAUT_CLUE.search(text):
        return {}
    found = _WORD.findall(unicodedata.normalize("NFC", text).lower())
    return {spell(each): spell(with_digraphs(each)) for each in found if _UMLAUT.search(each)}


def without_digraphs(word: str) -> str:
    """Returns a normalised word as it would be if it had been written with umlauts."""
    return word if word.startswith(_NO_DIGRAPH) else _DIGRAPH_E.sub("", word)


def umlaut_forms(text: str, words: str) -> Iterator[str]:
    """Yields `moewe` for Möwe, and `mowe` for Moewe. `words` is the normalised text."""
    yield from digraph_spellings(text).values()
    for word in words.split() if _DIGRAPH_E.search(words) else ():
        plain = without_digraphs(word)
        if plain != word:
            yield plain


def joined_file_forms(text: str) -> Iterator[str]:
    """Yields the joined forms of words like Spider-Man, Baker.s and S.W.A.T in file names.

    Files have too many words for every pair to be joined.
    """
    matches = _JOINABLE.findall(text) if _JOINABLE_CLUE.search(text) else ()
    return ("".join(spell(match).split()) for match in matches)


def initialisms(words: Sequence[str]) -> Iterator[str]:
    """Yields each run of three or more single letters as one word."""
    for length, run in groupby(words, len):
        if length == 1 and len(letters := "".join(run)[:32]) > 2 and can_be_joined(letters):
            yield letters


def split_forms(text: str) -> Iterator[str]:
    """Yields the parts of run-together words, such as `sintel` and `2010` for Sintel2010."""
    for run in _RUN.findall(text):
        if not (run.isalpha() and (run[1:].islower() or run.isupper())):
            yield from _parts(run)


@lru_cache(2**12)
def _parts(run: str) -> list[str]:
    """Returns a word's parts, split at changes of case and at digits. A code like x264 has none."""
    parts = _PART.findall(run)
    has_word = any(len(part) > 2 and part.isalpha() for part in parts)
    if not (has_word and parts[1:]):
        return []
    parts += [each for each in _LETTERS.findall(run) if each not in (run, *parts)]  # iPhone15
    return spell(" ".join(parts)).split()


def release_forms(text: str) -> Iterator[str]:
    """Yields standard forms: `s1`, `e2` and `s1e2` for 1x02, and `1080p` for 1920x1080."""
    for mark in marks_in(text):
        yield from episode_forms(mark.seasons, mark.episodes)
    lines = resolution_in(text)
    if lines:
        yield f"{lines}p"


def path_forms(paths: Sequence[str]) -> Iterator[str]:
    """Yields the standard forms of the episodes and the resolution in video files' paths."""
    text = "\n".join(paths)
    for path in paths if may_have_marks(text) else ():
        yield from episode_forms(*episodes_in_path(path))
    lines = resolution_in(text)
    if lines:
        yield f"{lines}p"


def episode_forms(seasons: range, episodes: range) -> Iterator[str]:
    """Yields `s1`, `e2` and `s1e2` for each season and episode, up to LONGEST_RANGE of them."""
    yield from (f"s{season}" for season in seasons[:LONGEST_RANGE])
    for episode in episodes[:LONGEST_RANGE]:
        yield f"e{episode}"
        if seasons:
            yield f"s{seasons[0]}e{episode}"


def simplified(text: str) -> str:
    """Returns the text with Chinese in simplified characters.

    Each character is converted alone, so that any substring converts in the same way.
    """
    return text.translate(_simplifying()) if not text.isascii() and _HAN.search(text) else text


@cache
def _simplifying() -> list[str | int]:
    """Returns the table for `str.translate`, which leaves alone the characters past its end.

    It is a list by character code, since that is faster than a dictionary.
    """
    from opencc import OpenCC

    han = "\n".join(map(chr, _HAN_CODES))
    return [*range(_HAN_CODES.start), *OpenCC("t2s").convert(han).split("\n")]
