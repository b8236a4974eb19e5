"""What people type finds what release groups write."""

import pytest
import sqlalchemy as sa

from infoant.api import search
from infoant.api.search import Search
from infoant.catalogue import tables
from infoant.catalogue.backfills import catch_up, restart_backfill
from infoant.core.errors import Busy
from infoant.search import finder
from infoant.search.word_forms import release_forms, umlaut_forms
from infoant.torrents.releases import FILL_RELEASES, parse_waiting
from tests.support.catalogues import backfill, names, store
from tests.support.torrents import torrent

E2, X2, E1_2 = "Show.S01E02.720p.mkv", "Show 1x02.avi", "Show.S01E01E02.2160p.mkv"
E20, S2, PACK = "Show.S01E20.mkv", "Show.S02E01.DD5.1.mkv", "Show Season 1 1080p.mkv"
SEVENTH = ["Toon Ep07.mkv", "[Sub] Toon - 007 [720p].mkv", "[Sub] Toon - 07v2.mkv"]
WIDE, UHD = "Film.2010.1920x1080.mkv", "Film.2011.2160p.mkv"
PAIRS = {
    "Spider-Man.pdf": "Spiderman.pdf",
    "S.W.A.T.pdf": "SWAT.pdf",
    "Tom & Jerry.pdf": "Tom and Jerry.pdf",
    "The.Baker.s.Lamp.pdf": "The Bakers Lamp.pdf",
    "臥虎藏龍.pdf": "卧虎藏龙.pdf",
}
UBUNTU, MATRIX, SINTEL = "ubuntu24.04.iso", "TheMatrixReloaded2003.pdf", "Sintel2010.pdf"
STEEL, WAR, GROUP = "Tears of Steel.pdf", "Война и мир.epub", "Clip 2012 x264 -GRP.pdf"
ALL = [E2, X2, E1_2, E20, S2, PACK, *SEVENTH, "Toon Ep70.mkv", WIDE, UHD, *PAIRS, *PAIRS.values()]
ALL += [UBUNTU, MATRIX, SINTEL, STEEL, WAR, GROUP, "★"]
ALL += ["Кухня 3 сезон 5 серия.mkv", "2017 - Glue EP.flac", "iPhone15.pdf"]


def each_of(texts, titles):
    return dict.fromkeys(texts, titles)


EXPECTED = {
    **each_of(["ubun", "ubun*", "ub* iso", "ubuntu", "ubuntu 24.04", "ubun -x"], [UBUNTU]),
    **each_of(["ubun iso", '"ubun"', '"ubun*"', "ub", "ubuntu -is*", "show s03"], []),
    "войн": [WAR],
    **each_of(["show s01", "show season 1", "Show S1"], [E2, X2, E1_2, E20, PACK]),
    **each_of(["show s1e2", "show s01e02", "1x02 show", "show S01 E02"], [E2, X2, E1_2]),
    "show season 1 episode 2": [E2, X2, E1_2],
    "show -s01": [S2],
    'show -"season 1" -s1e2': [E20, S2],
    "show season 2 OR season 1 episode 20": [E20, S2],
    "кухня сезон 3": ["Кухня 3 сезон 5 серия.mkv"],
    "glue ep 2017": ["2017 - Glue EP.flac"],
    "iphone 15": ["iPhone15.pdf"],
    **each_of(["toon 07", "toon 007", "toon ep7", "toon episode 7"], SEVENTH),
    **each_of(["film 1080p", "film -4k"], [WIDE]),
    "film 4k": [UHD],
    **{text[:-4]: [one, other] for one, other in PAIRS.items() for text in (one, other)},
    "baker's lamp": ["The.Baker.s.Lamp.pdf", "The Bakers Lamp.pdf"],
    '"spiderman"': ["Spiderman.pdf"],
    "matrix": [MATRIX],
    "sintel 2010": [SINTEL],
    "film2010": [WIDE],
    **each_of(["sintel OR steel", 'pdf sintel OR "of steel" OR none'], [SINTEL, STEEL]),
    "spider-man OR ubun": ["Spider-Man.pdf", "Spiderman.pdf", UBUNTU],
    **each_of(["sintel or steel", "OR", "sintel OR"], []),
    **each_of([GROUP, GROUP.upper(), f"[www.example.com] {GROUP}"], [GROUP]),
    "clip -GRP": [],
    "★": ["★"],
}
FILTERED = [
    ({"kind": "film"}, [WIDE, UHD]),
    ({"year": "2011"}, [UHD]),
    ({"season": "S02"}, [S2]),
    ({"season": "1", "episode": "2"}, [E2, X2, E1_2]),
    ({"episode": "7", "resolution": "720p"}, [SEVENTH[1]]),
    ({"resolution": "4k", "kind": "series"}, [E1_2]),
    ({"text": "film", "resolution": "1080"}, [WIDE]),
    ({"text": GROUP, "kind": "film"}, []),
]


def fill(catalogue, titles):
    store(
        catalogue,
        [torrent(f"[www.example.com] {each}" if each == GROUP else each) for each in titles],
    )
    while parse_waiting(catalogue):
        pass


def test_each_spelling_and_filter_finds_its_torrents(catalogue, each_way):
    fill(catalogue, ALL)
    found = {text: sorted(names(catalogue, text)) for text in EXPECTED}
    assert found == {text: sorted(titles) for text, titles in EXPECTED.items()}
    for options, titles in FILTERED:
        assert sorted(names(catalogue, **options)) == sorted(titles), options
    [[exported]] = Search.read(GROUP).every_match(catalogue, files=False)
    assert exported["name"] == GROUP


@pytest.mark.parametrize("mark", ["S01E02", "S０１E０２", "1x02", "１x０２", "S1 Ep. ２"])
def test_an_episodes_mark_is_read_in_any_digits(mark):
    assert {"s1", "e2"} <= set(release_forms(f"Show {mark}"))


@pytest.mark.parametrize("word", ["Möwe", "MÖWE", "Mo\u0308we"])
def test_an_umlaut_gives_its_digraph_in_any_case_and_composition(word):
    assert list(umlaut_forms(word, "mowe")) == ["moewe"]


def test_a_search_sees_an_index_that_another_process_has_just_finished(catalogue, monkeypatch):
    fill(catalogue, [E2])
    catalogue.write(lambda connection: connection.execute(sa.delete(tables.search)))
    catalogue.write(lambda connection: restart_backfill(connection, FILL_RELEASES.name))

    def finished_by_another(catalogue):
        catch_up(catalogue, [FILL_RELEASES])
        return []

    monkeypatch.setattr(search, "_backfills_worth_waiting_for", finished_by_another)
    assert names(catalogue, "show s1e2") == [E2]


def test_whole_words_come_first_and_the_file_that_matched_is_named(catalogue, each_way):
    in_order = [
        torrent("Dark"),
        torrent("Dark Water.pdf"),
        torrent("One", [("a.pdf", 1), ("CD/dark.pdf", 1)]),
        torrent("Darkness.pdf"),
        torrent("Two", [("darker.pdf", 1), ("Pilot.1x02.mkv", 2**30)]),
    ]
    for each in in_order:  # one by one, so that the order of ids is the opposite
        store(catalogue, [each])
    results = Search.read("dark").run(catalogue)
    assert [each["infohash"] for each in results.torrents] == [each.hash for each in in_order]
    files = [each["matched_file"] for each in results.torrents]
    assert files == [None, None, "CD/dark.pdf", None, "darker.pdf"]
    [found] = Search.read("two s01e02").run(catalogue).torrents
    assert found["matched_file"] == "Pilot.1x02.mkv"


def test_files_are_found_by_their_other_spellings_too(catalogue):
    paths = {
        "spiderman": "Spider-Man.2002.mkv",
        "swat": "S.W.A.T.2003.mkv",
        "bakers lamp": "The.Baker.s.Lamp.mkv",
        "s01e02": "Season 1/Episode 02.mkv",
        "s2e3": "Season 2/03 - Title.mkv",
        "season 2 episode 2": "Pack.S02E02.mkv",
    }
    store(catalogue, [torrent("Pack", [(path, 1) for path in paths.values()])])
    found = {text: Search.read(f"pack {text}").run(catalogue).torrents for text in paths}
    assert {text: each[0]["matched_file"] for text, each in found.items()} == paths


def test_a_sample_spares_the_count_only_where_it_leaves_no_doubt(catalogue, monkeypatch):
    monkeypatch.setattr(finder, "MOST_COUNTED", 2)
    store(catalogue, [torrent(f"common {n} {'rare' * (n < 2)}") for n in range(30)])
    assert [Search.read(text).run(catalogue).total for text in ("common", "rare")] == [3, 2]


def test_a_long_range_of_episodes_is_found_by_its_last(catalogue):
    fill(catalogue, [name := "Toon.S01E001-E366.720p.mkv"])
    assert (names(catalogue, episode="366"), names(catalogue, episode="367")) == ([name], [])


def test_during_an_upgrade_plain_words_are_found_and_release_filters_say_busy(
    catalogue, db, monkeypatch
):
    monkeypatch.setattr("infoant.api.search._SOON_DONE", 0)
    fill(catalogue, [E2])
    for table in (tables.release, tables.posting):
        db.run(sa.delete(table))
    catalogue.write(lambda connection: restart_backfill(connection, FILL_RELEASES.name))
    results = Search.read("show").run_whole(catalogue)
    assert (len(results.torrents), results.parsed) == (1, 0)
    with pytest.raises(Busy):
        Search.read("show", season="1").run_whole(catalogue)
    db.run(sa.delete(tables.search))
    backfill(catalogue)
    assert names(catalogue, "show", season="1") == [E2]


@pytest.mark.parametrize(
    ("name", "found_by", "not_by"),
    [
        ("Die Möwe.pdf", ["möwe", "mowe", "moewe"], []),
        ("Schoene.Gruesse.aus.Sued.pdf", ["schöne grüße", "schone grusse", "süd"], []),
        ("Dead Poet Blues.pdf", ["poet"], ["pot", '"blus"']),
        ("山海的故事.第一季.pdf", ["山海的故事第一季", "故事第一"], ["事第"]),
        ("[長江][七號].pdf", ["长江七号"], []),
        ("봄 꽃.pdf", ["봄꽃"], []),
        ("9-1-1.2018.pdf", ["911", "9-1-1"], ["91"]),
        ("122468.pdf", ["12.24.68"], []),
    ],
)
def test_a_name_is_found_in_the_spellings_that_clients_send(catalogue, name, found_by, not_by):
    store(catalogue, [torrent(name)])
    assert [text for text in (*found_by, *not_by) if names(catalogue, text)] == found_by
