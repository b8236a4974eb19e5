"""Each runs on every database, against the same expectations."""

import random
from datetime import datetime

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from infoant.api.search import Search
from infoant.catalogue import tables
from infoant.catalogue.schema import MIGRATIONS
from infoant.catalogue.target import Target
from infoant.core.errors import BadParameter
from infoant.search import finder
from infoant.search.writing import MAX_CHARACTERS
from infoant.torrents.blocking import Blocking
from infoant.torrents.reclassify import Reclassifier
from infoant.torrents.rules import load_rules
from tests.support.catalogues import backfill, names, pools, store
from tests.support.torrents import torrent, torrents, v2_torrent

BUNNY, CAFE, WIDE = "Big.Buck_Bunny.2008.mkv", "Café Ørsted Straße.pdf", "ＳＩＮＴＥＬ ２０１０.mkv"
RIVER, TOKYO, SEOUL = "长江源头.mkv", "東京 都心のガイド𠮷.pdf", "서울의 봄꽃.mkv"
OCEAN = "Ocean’s ハリー・ポッター.pdf"
NAMES = [BUNNY, CAFE, WIDE, RIVER, TOKYO, SEOUL, "गोदान ܫܠܵܡܵܐ.pdf", OCEAN, "Ёлки 100%_[x].pdf"]
EXPECTED = {
    "bunny BIG": [BUNNY],
    "buck.big": [BUNNY],
    "bun": [BUNNY],
    "bu": [],
    '"bun"': [],
    "big sintel": [],
    '"big buck"': [BUNNY],
    "“big buck” 2008": [BUNNY],
    '"buck big"': [],
    '"big buck': [BUNNY],
    "cafe orsted strasse": [CAFE],
    "CAFE\u0301": [CAFE],
    "sintel 2010": [WIDE],
    "ｂｕｎｎｙ": [BUNNY],
    "mkv -bunny -长 -서울": [WIDE],
    'mkv -"buck big" -sintel -源头 -봄': [BUNNY],
    "big-buck": [BUNNY],
    "-mkv -pdf -flac": ["★"],
    "江": [RIVER],
    "江源": [RIVER],
    "源江": [],
    "头 长": [RIVER],
    "长江mkv": [RIVER],
    "京都": [],
    '"東京 都心"': [TOKYO],
    "ｶﾞｲﾄﾞ": [TOKYO],
    "カイト": [],
    "𠮷": [TOKYO],
    "𠮶": [],
    "울": [SEOUL],
    "우": [],
    "गोदान ܫܠܵܡܵܐ": ["गोदान ܫܠܵܡܵܐ.pdf"],
    "ܫܠ": [],
    "दान": [],
    "елки 100% [x]": [NAMES[-1]],
    "album adagio": ["Album"],
    '"01 allegro"': ["Album"],
    '"flac 02"': [],
    "ocean ポッター": [OCEAN],
    "oceans ハリーポッター": [OCEAN],
    "ocean's": [OCEAN],
    "mkv –bunny –长 –서울": [WIDE],
    "example": [],
    "pdf -café -京 -गोदान -ocean -елки": [],
    "movie": [],
    "=movie ^big": [],
    "big AND NOT (buck* OR": [],
    "% _ \\ ' ; --": [],
}


def test_words_phrases_and_scripts_match_as_documented(catalogue, each_way):
    tracks = [("CD1/01 Allegro.flac", 5), ("CD1/02 Adagio.flac", 5)]
    store(
        catalogue,
        [*map(torrent, NAMES), torrent("★", [("☆", 1)]), torrent("[www.example.com]Album", tracks)],
    )
    assert {text: names(catalogue, text) for text in EXPECTED} == EXPECTED


def test_a_hash_or_magnet_link_finds_its_torrent(catalogue):
    hybrid = v2_torrent("both", [("a", 1)], hybrid=True)
    store(catalogue, [hybrid, torrent("f" * 40)])
    [found] = Search.read(hybrid.hash.upper()).run(catalogue).torrents
    assert f"xt=urn:btih:{hybrid.hash}&xt=urn:btmh:1220{hybrid.hash_v2}" in found["magnet"]
    for text in (
        hybrid.hash_v2,
        hybrid.hash_v2[:40],
        f"<urn:btih:{hybrid.hash}>\u200b",
        f" {found['magnet']} and more ",
    ):
        assert names(catalogue, text) == ["both"]
    assert names(catalogue, "f" * 40) == ["f" * 40]
    assert names(catalogue, "magnet:?xt=urn:btih:" + "0" * 40 + "&tr=a" * 300) == []


def test_every_plan_gives_what_a_plain_sort_gives(catalogue, db, monkeypatch):
    chance, rows = random.Random(1), []
    for n in range(60):
        name, path = (" ".join(chance.sample("aaabbcdef", 2)) for _ in range(2))
        kind, size = chance.choice(["mkv", "mp3"]), 2 ** chance.randint(18, 40)
        day, hits = chance.randint(1, 9), chance.randint(1, 3)
        store(catalogue, [torrent(f"{name} {n}", [(f"{path}.{kind}", size)])])
        changes = {"hits": hits, "first_seen": datetime(2024, 5, day, 23, 59)}
        db.run(sa.update(tables.torrent).where(tables.torrent.c.id == n + 1).values(changes))
        keys = {"newest": day, "size": size, "hits": hits}
        rows.append({"n": n, "name": f"{name} {n}", "path": path, "kind": kind} | keys)
    filters = [
        ({}, lambda row: True),
        ({"category": "music", "language": "en"}, lambda row: row["kind"] == "mp3"),
        ({"min_size": "5M", "max_size": "1G"}, lambda row: 2**23 <= row["size"] <= 2**30),
        ({"since": "2024-05-03", "until": "2024-05-06"}, lambda row: 3 <= row["newest"] <= 6),
    ]
    for _ in range(80):
        for name in ("SHORT_SCAN", "LONG_SCAN", "FEW_MATCHES"):
            monkeypatch.setattr(finder, name, chance.choice([1, 3, 99]))
        monkeypatch.setattr(finder, "MOST_COUNTED", most := chance.choice([0, 5, 99]))
        words, (options, passes) = (
            chance.sample("abcf", chance.randint(0, 2)),
            chance.choice(filters),
        )
        order, offset = chance.choice(["relevance", "newest", "size", "hits"]), chance.randint(0, 9)
        for row in rows:
            row["relevance"] = all(word in row["name"] for word in words)
        matches = [
            row
            for row in sorted(rows, key=lambda row: (-row[order], -row["n"]))
            if passes(row) and all(word in row["name"] + row["path"] for word in words)
        ]
        search = Search.read(" ".join(words), order=order, offset=offset, limit=4, **options)
        results = search.run(catalogue)
        assert [each["name"] for each in results.torrents] == [
            row["name"] for row in matches[offset : offset + 4]
        ], search
        assert results.more == (len(matches) > offset + 4)
        assert results.total == min(len(matches), most + 1)


def test_the_count_is_right_when_the_sampled_rows_have_gone(catalogue, db, monkeypatch):
    monkeypatch.setattr(finder, "MOST_COUNTED", 1)
    store(catalogue, [torrent(f"common {n}") for n in range(20)])
    assert Search.read("common").run(catalogue).total == 2
    db.run(sa.delete(tables.search).where(tables.search.c.torrent_id < 20))
    assert Search.read("common").run(catalogue).total == 1


def test_the_index_follows_reclassifying_and_blocking(catalogue, db, tmp_path, each_way):
    doomed = torrent("doomed.mkv")
    store(catalogue, [torrent("keep", [("one.mkv", 9), ("trailer.mkv", 1)])])
    store(catalogue, [doomed])
    (tmp_path / "rules.yaml").write_text(
        "advertising: [{path: trailer}]\ncategories: {book: [mkv]}"
    )
    list(Reclassifier(load_rules(tmp_path / "rules.yaml"), None).reclassify(catalogue))
    assert names(catalogue, "trailer") == names(catalogue, category="movie") == []
    assert names(catalogue, "one", category="book") == ["keep"]

    blocking = Blocking(catalogue, [doomed.hash], [])
    blocking.look()
    blocking.enforce(None)
    store(catalogue, [torrent("next.mkv")])  # on SQLite it gets the deleted torrent's id
    assert names(catalogue, "mkv") == ["next.mkv", "keep"]
    if db.target.type == "sqlite":
        assert db.rows("SELECT rowid FROM infoant_fts('doomed OR trailer')") == []


def test_a_torrent_that_a_master_deleted_leaves_nothing_in_the_way(catalogue, db):
    store(catalogue, [torrent("first")])
    db.run("DELETE FROM torrent")
    assert store(catalogue, [torrent("second")]) == ["stored"]
    assert (names(catalogue, "first"), names(catalogue, "second")) == ([], ["second"])


def test_a_torrents_share_of_the_index_is_bounded(catalogue, db, each_way):
    files = [(f"folder/word{n}.mkv", 1) for n in range(10_000)]
    store(catalogue, [torrent("huge", files), torrent("x" * 2000)])
    assert max(len(words) for (words,) in db.rows("SELECT all_words FROM infoant_search")) < (
        2 * MAX_CHARACTERS
    )
    assert names(catalogue, "word2000") == ["huge"]
    assert names(catalogue, "x" * 2000) == ["x" * 2000]


def test_torrents_from_before_the_index_are_backfilled(db):
    old = pools().build(db.target)
    MIGRATIONS.upgrade(old.database, "0003")
    row = {"raw_name": "x", "total_size": 1, "file_count": 0, "private": False, "hits": 1}
    row |= {"first_seen": datetime(2024, 1, 1), "last_seen": datetime(2024, 1, 1), "source": ""}
    rows = [row | {"infohash": f"{n:040}", "name": f"old {n}"} for n in range(300)]
    db.run(sa.insert(tables.torrent).values(rows))
    catalogue = pools().check(db.target)
    store(catalogue, torrents(1))
    early = Search.read("old").run(catalogue, catch_up_seconds=0)
    assert (early.torrents, early.indexed) == ([], 0)
    assert names(catalogue, "old 299") == ["old 299"]
    backfill(catalogue)
    assert len(names(catalogue, "old", limit=1000)) == 300


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    catalogue = pools(tmp_path_factory.mktemp("search")).check(Target("embedded", "small"))
    store(catalogue, list(map(torrent, NAMES)))
    return catalogue


@given(st.text(st.characters() | st.sampled_from('"- *^:()\0\ud800长ORs1e0|='), max_size=10))
def test_no_text_is_a_syntax_error(small, text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(finder, "SHORT_SCAN", 0)
        assert set(names(small, text)) <= set(NAMES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": " ".join(map(str, range(201)))}, "query: has more than 200 words"),
        ({"category": "films"}, "category: must be empty or one of movie"),
        ({"min_size": "big"}, "minSize: is not a size"),
        ({"until": "31/05/2024"}, "until: is not a date"),
        ({"kind": "movie"}, "kind: must be empty or one of film, series"),
        ({"season": "-1"}, "season: is not a whole number"),
        ({"resolution": "hd"}, "resolution: is not one like 1080"),
        ({"order": "name"}, "order: must be"),
        ({"limit": 1001}, "limit: is more than 1,000"),
    ],
)
def test_a_bad_parameter_is_named(options, message):
    with pytest.raises(BadParameter, match=message):
        Search.read(**{"text": ""} | options)


def test_sizes_and_times_are_read_as_people_write_them():
    filters = Search.read(
        "", min_size="1.5 KiB", max_size="2gb", since="2024-05-31T02:00+02:00", until="9999-12-31"
    ).filters
    assert (filters.min_size, filters.max_size) == (1536, 2**31)
    assert (filters.since, filters.before.year) == (datetime(2024, 5, 31), 9999)
