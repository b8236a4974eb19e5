"""Made-up torrents, shaped like real ones: several scripts, and a few words in very many names."""

import random
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from tests.support.torrents import Torrent, torrent

MB = 2**20
PIECES = 690  # with the names, this makes a torrent of about 15 KB

_VOCABULARY = 100_000
_SCRIPTS = {"en": 60, "zh": 20, "ja": 8, "ko": 4, "other": 8}
_ALPHABETS = {
    "en": [a + b for a in "bcdfghklmnprstvw" for b in "aeiouéy"],
    "zh": list(map(chr, range(0x4E00, 0x4E00 + 3000))),
    "ja": list(map(chr, [*range(0x3041, 0x3094), *range(0x30A1, 0x30F4)])),
    "ko": list(map(chr, range(0xAC00, 0xD7A4, 13))),
    "other": [a + b for a in "бвгдзклмнпрст" for b in "аеиоуя"],
}


class _Kind(NamedTuple):
    share: int
    extension: str
    file_size: int
    tags: list[str]


_KINDS = {
    "movie": _Kind(50, "mkv", 700 * MB, ["1080p.x264", "720p.HDTV", "2160p.BluRay.x265", "1080p"]),
    "music": _Kind(18, "flac", 25 * MB, ["FLAC", "Live", "Remastered"]),
    "picture": _Kind(7, "jpg", 2 * MB, ["Photos", "HD"]),
    "book": _Kind(10, "epub", 2 * MB, ["eBook", "Retail"]),
    "program": _Kind(15, "exe", 200 * MB, ["Setup", "x64", "Portable"]),
}


class Sketch(NamedTuple):
    name: str
    category: str
    language: str
    files: list[tuple[str, int]]  # one, with the name as its path, for a single-file torrent


class Corpus:
    """Words are drawn by Zipf's law."""

    def __init__(self, seed: int = 2010) -> None:
        self.chance = chance = random.Random(seed)
        self._ranks = list(accumulate(1 / rank for rank in range(2, _VOCABULARY + 2)))
        self.words = {
            script: [
                "".join(chance.choices(letters, k=chance.randint(2, 4))) for _ in range(_VOCABULARY)
            ]
            for script, letters in _ALPHABETS.items()
        }

    def sketch(self) -> Sketch:
        chance = self.chance
        [script] = chance.choices(list(_SCRIPTS), list(_SCRIPTS.values()))
        [category] = chance.choices(list(_KINDS), [kind.share for kind in _KINDS.values()])
        kind = _KINDS[category]
        year, tag = chance.randint(1970, 2025), chance.choice(kind.tags)
        name = f"{self._title(script, 2, 4)}.{year}.{tag}"
        if chance.random() < 0.1:
            name = f"[www.site{chance.randint(1, 50)}.com]{name}"
        if chance.random() < 0.45:
            name = f"{name}.{kind.extension}"
            return Sketch(name, category, script, [(name, self._size(kind))])
        count = min(max(round(chance.lognormvariate(2, 1.1)), 2), 200)
        folder = chance.choice(["", "", f"{self._title(script, 1, 2)}/"])
        files = [
            (f"{folder}{n:02} - {self._title(script, 1, 3)}.{kind.extension}", self._size(kind))
            for n in range(1, count)
        ]
        return Sketch(name, category, script, [*files, ("cover.jpg", 200_000)])

    def torrents(self, count: int) -> Iterator[Torrent]:
        for name, _, _, files in (self.sketch() for _ in range(count)):
            info = {"pieces": self.chance.randbytes(20 * PIECES)}
            outside = {"announce": "http://tracker.example/announce", "creation date": 1700000000}
            several = files if len(files) > 1 else None
            yield torrent(name, several, size=files[0][1], info=info, outside=outside)

    def _title(self, script: str, fewest: int, most: int) -> str:
        count = self.chance.randint(fewest, most)
        words = self.chance.choices(self.words[script], cum_weights=self._ranks, k=count)
        return ("" if script in ("zh", "ja") else " ").join(words).title()

    def _size(self, kind: _Kind) -> int:
        return round(kind.file_size * self.chance.lognormvariate(0, 0.8))
