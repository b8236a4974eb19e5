"""Blocking and reclassifying, on every database."""

from collections import Counter

import pytest

from infoant.jobs.work import Item
from infoant.search.keywords import Terms
from infoant.torrents.blocking import Blocking
from infoant.torrents.reclassify import Reclassifier
from infoant.torrents.rules import load_rules
from infoant.torrents.storage.blocks import list_blocks
from tests.support.catalogues import RULES, names, new_store, store
from tests.support.torrents import torrent, torrents, v2_torrent

NAMES = "SELECT name FROM torrent ORDER BY id"


def block(catalogue, hashes=(), keywords=()):
    blocking = Blocking(catalogue, hashes, keywords)
    blocking.look()
    return [each.name for each in blocking.enforce(None)]


def rules_with(tmp_path, text):
    (tmp_path / "rules.yaml").write_text(text)
    return load_rules(tmp_path / "rules.yaml")


def reclassify(catalogue, rules):
    return sum((counts for _, counts in Reclassifier(rules, None).reclassify(catalogue)), Counter())


def test_a_keyword_deletes_what_it_matches_and_keeps_it_out(catalogue, db):
    by_name, by_path = (
        torrent("Some.SECRET_Film.mkv"),
        torrent("set", [("a/机密文件.pdf", 1), ("b", 1)]),
    )
    innocent = torrent("Secretary Film")
    store(catalogue, [by_name, by_path, innocent])
    assert sorted(block(catalogue, keywords=["secret film", "机密", "100%"])) == [
        "Some.SECRET_Film.mkv",
        "set",
    ]
    assert db.rows(NAMES) == db.rows("SELECT path FROM torrent_file") == [("Secretary Film",)]
    assert store(catalogue, [by_name, by_path, innocent]) == ["skipped", "skipped", "known"]

    assert Blocking(catalogue, [], ["SECRET-film"]).lift() == 1
    assert store(catalogue, [by_name, by_path]) == ["stored", "skipped"]


@pytest.mark.parametrize(
    ("keyword", "blocked", "spared"),
    [
        ("pokemon", ["Pokémon S01", "ＰＯＫＥＭＯＮ"], ["Pokemons", "PokemonGo"]),
        ("长江", ["長江七號", "长.江"], ["长城"]),
        ("京都", ["京都の秋"], ["東京 都心"]),
        ("heart", ["Heart"], ["He Art Show"]),
        ("xmen", ["X-Men"], []),
        ("s.w.a.t.", ["SWAT"], []),
        ("長江", ["长江七号"], []),
        ("दिल", ["मेरा दिल"], ["दाल", "दूल्हा", "दिल्ली"]),
        ("mp", ["An MP speaks"], ["song.mp3"]),
        ("Möwe", ["Die.Moewe", "Die Mowe"], ["Mower"]),
        ("moewe", ["Die Möwe"], []),
        ("pot", ["Pot Luck"], ["Dead Poet"]),
        ("spiderman", ["Spider-Man 2", "Spider.Man.2002"], ["Spider"]),
        ("spider man", ["Spiderman"], ["Man Spider"]),
        ("oceans eleven", ["Ocean's Eleven"], []),
        ("tom and jerry", ["Tom & Jerry"], []),
    ],
)
def test_a_keyword_matches_whole_words_in_any_spelling(keyword, blocked, spared):
    assert [name for name in (*blocked, *spared) if Terms([keyword]).occur_in([name])] == blocked


def test_a_keyword_sees_advertising_files(catalogue):
    files = [("film.mkv", 10**9), ("Visit badsite.url", 90)]
    store(catalogue, [torrent("stored", files)])
    assert block(catalogue, keywords=["badsite"]) == ["stored"]
    assert store(catalogue, [torrent("later", files)]) == ["skipped"]


def test_a_keyword_that_was_stored_under_another_id_is_still_one_block(catalogue, db):
    block(catalogue, keywords=["Pokémon"])
    db.run("UPDATE infoant_block SET id = 'earlier'")
    block(catalogue, keywords=["pokemon"])
    assert Blocking(catalogue, [], ["pokemon"]).lift() == 1
    assert catalogue.read(list_blocks) == []


def test_reclassify_labels_by_advertising_too_and_can_list_it_again(catalogue, db, tmp_path):
    store(catalogue, [torrent("Film", [("film.mkv", 10**9), ("More.url", 90)])])
    linked = "labels: [{name: linked, when: {files: {extensions: url}}}]\n"
    assert reclassify(catalogue, rules_with(tmp_path, linked))["changed"] == 1
    assert names(catalogue, label="linked") == ["Film"]
    reclassify(catalogue, rules_with(tmp_path, "advertising: []"))
    assert names(catalogue, "more", no_label="linked") == ["Film"]
    assert db.rows("SELECT * FROM infoant_advert") == []


def test_a_hybrid_is_blocked_and_lifted_by_either_hash(catalogue, db):
    stored, unseen = (v2_torrent(name, [("a", 1)], hybrid=True) for name in ("stored", "unseen"))
    store(catalogue, [stored])
    assert block(catalogue, [stored.hash_v2, unseen.hash_v2]) == ["stored"]
    assert block(catalogue, [unseen.hash_v2]) == []
    assert len(catalogue.read(list_blocks)) == 2
    [unfetched] = new_store(catalogue).settle_known([Item(0, 0, stored.hash)])
    assert (unfetched.outcome, unfetched.reason) == ("skipped", "blocked")
    assert store(catalogue, [unseen]) == ["skipped"]

    assert Blocking(catalogue, [stored.hash, unseen.hash_v2], []).lift() == 2
    assert store(catalogue, [stored, unseen]) == ["stored", "stored"]


def test_a_torrent_that_comes_while_the_operator_decides_goes_too(catalogue, db):
    blocking = Blocking(catalogue, [], ["late"])
    assert blocking.look() == []
    store(catalogue, [torrent("late one")])
    blocking.enforce(None)
    assert db.rows(NAMES) == []


def test_reclassify_applies_changed_rules(catalogue, db, tmp_path):
    store(catalogue, [torrent("[example.com]数据", [("[example.com]a.dump", 900), ("b.log", 1)])])
    store(catalogue, [torrent("forbidden fruit")])
    assert reclassify(catalogue, RULES) == {"seen": 2}
    rules = rules_with(
        tmp_path,
        """
        categories: {book: [dump]}
        advertising: [{extensions: [log]}]
        refused_terms: [forbidden]
        site_names: {prefixes: [], endings: [], doubtful_endings: [], brackets: [], keep: []}
        """,
    )
    assert reclassify(catalogue, rules) == {"seen": 2, "changed": 1, "deleted": 1}
    assert db.rows("SELECT name, category, file_count FROM torrent") == [
        ("[example.com]数据", "book", 2)
    ]
    assert db.rows("SELECT path FROM torrent_file") == [("[example.com]a.dump",)]


def test_unchanged_rules_change_nothing_in_what_is_left_of_a_torrent(catalogue):
    pages = [(f"{name}.html", 900) for name in ("a", "b", "c", "d", "e", "Downloaded from a site")]
    store(catalogue, [torrent("course", [("v.mp4", 10**9), *pages])])
    assert reclassify(catalogue, RULES) == {"seen": 1}


def test_a_truncated_torrent_keeps_the_category_of_all_its_files(catalogue, db):
    made = torrent("n", [("a.jpg", 10), ("b.jpg", 10), ("c.mkv", 9000)])
    store(catalogue, [made], max_files=2, over_max_files="truncate")
    reclassify(catalogue, RULES)
    assert db.rows("SELECT category, file_count, total_size FROM torrent") == [("movie", 3, 9020)]
    assert db.rows("SELECT path FROM torrent_file ORDER BY position") == [("a.jpg",), ("b.jpg",)]


def test_an_interrupted_reclassify_goes_on_unless_the_rules_have_changed(catalogue, tmp_path):
    store(catalogue, torrents(300))
    next(Reclassifier(RULES, None).reclassify(catalogue))
    assert reclassify(catalogue, RULES)["seen"] == 50
    next(Reclassifier(RULES, None).reclassify(catalogue))
    assert reclassify(catalogue, rules_with(tmp_path, "refused_terms: []"))["seen"] == 300
    assert reclassify(catalogue, RULES)["seen"] == 300
