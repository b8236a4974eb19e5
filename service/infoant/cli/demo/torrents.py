"""A few dozen made-up torrents in several languages. No content stands behind them."""

import hashlib
from collections.abc import Iterator

from bencodepy import encode

MB = 2**20

_FILMS = (
    "[www.example.com]长江源头.2019.1080p",
    "Sintel.2010.2160p",
    "ひまわりの庭.720p",
    "서울의 봄꽃.1080p",
    "Долгая дорога на север.720p",
    "Le Phare Oublié.1080p",
    "bbs.example.cn@黄山四季.720p",
    "Big.Buck.Bunny.2008",
)
_ALBUMS = (
    "古琴名曲",
    "Goldberg Variations",
    "雨の日のピアノ",
    "가야금 산조",
    "Ρεμπέτικα",
    "Canções do Mar",
)
_BOOKS = (
    "《论语》注释.pdf",
    "吾輩は猫である.epub",
    "Война и мир.fb2",
    "Don Quijote.epub",
    "ألف ليلة وليلة.pdf",
    "홍길동전.epub",
    "Pride and Prejudice.mobi",
    "गोदान.pdf",
)
_PROGRAMS = (
    "example-linux-12.5-amd64.iso",
    "PhotoTool-3.2-setup.exe",
    "文本编辑器-2.0.dmg",
    "Schach-1.4.apk",
)
_GALLERIES = ("Hubble Wallpapers 🔭", "浮世絵コレクション", "敦煌壁画", "Fjällvandring")


def demo_torrents() -> dict[str, bytes]:
    """Returns the contents of each torrent file, by its infohash."""
    return {hashlib.sha1(encode(info)).hexdigest(): encode({"info": info}) for info in _infos()}


def _infos() -> Iterator[dict[str, object]]:
    for number, film in enumerate(_FILMS, 1):
        extras = {"subtitles.srt": 60_000, "Downloaded from www.example.com.txt": 120}
        yield _info(film, {"film.mkv": number * 700 * MB, **extras})
    for number, album in enumerate(_ALBUMS, 6):
        tracks = {f"{track:02}.flac": (20 + track) * MB for track in range(1, number + 1)}
        yield _info(album, {**tracks, "cover.jpg": MB})
    for number, book in enumerate(_BOOKS, 1):
        yield _info(book, number * 3 * MB)
    for number, program in enumerate(_PROGRAMS, 1):
        yield _info(program, 640 * MB // number**3)
    for number, gallery in enumerate(_GALLERIES, 2):
        yield _info(gallery, {f"{picture:03}.jpg": 4 * MB for picture in range(number * 10)})


def _info(name: str, content: int | dict[str, int]) -> dict[str, object]:
    """Returns an info dictionary, given one file's size or the sizes of several by name."""
    total = content if isinstance(content, int) else sum(content.values())
    info: dict[str, object] = {
        "name": name,
        "piece length": 4 * MB,
        "pieces": bytes(20 * -(-total // (4 * MB))),
    }
    if isinstance(content, int):
        return info | {"length": content}
    return info | {"files": [{"length": size, "path": [path]} for path, size in content.items()]}
