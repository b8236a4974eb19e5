"""import, block and reclassify, and the archive."""

import gzip
import json
import os
import subprocess

import pytest

from tests.support.service import INFOANT, environment, infoant, sqlite_rows
from tests.support.torrents import torrent, torrents, v2_torrent

TRACKER = {"announce": "http://tracker.example/PASSKEY/announce"}


@pytest.fixture
def run(tmp_path):
    return lambda *arguments, **options: infoant(
        tmp_path, *arguments, **{"archive_dir": tmp_path / "archive"} | options
    )


def names(folder):
    rows = sqlite_rows(
        folder / "data/catalogues/catalogue.sqlite3", "SELECT name, hits FROM torrent"
    )
    return {row["name"]: row["hits"] for row in rows}


def archived(folder):
    return {path.relative_to(folder / "archive").as_posix() for path in folder.glob("archive/*/*")}


def place(infohash):
    return f"{infohash[38:40].upper()}/{infohash[:40].upper()}.torrent"


def test_import_takes_files_and_folders_and_names_the_bad_ones(run, tmp_path):
    one, two, three = (torrent(name) for name in ("one", "two", "three"))
    (tmp_path / "in/sub").mkdir(parents=True)
    for name, content in {
        "in/a.TORRENT": one.data,
        "in/sub/copy.torrent": one.data + b"\n",
        "in/sub/b.torrent": gzip.compress(two.data),
        "in/._a.torrent": b"\0\5",
        "in/notes.txt": b"",
        "in/page.torrent": b"<html>",
        "in/broken.torrent": torrent(info={"length": None}).data,
        "in/many.torrent": torrent("many", [(str(n), 1) for n in range(201)]).data,
        "no extension": three.data,
    }.items():
        (tmp_path / name).write_bytes(content)

    result = run("import", "in", "no extension")
    assert (result.returncode, result.stdout) == (
        1,
        "7 files: 3 stored, 1 known, 1 skipped, 2 failed\n",
    )
    assert "page.torrent: the file is a web page" in result.stderr
    assert "broken.torrent: length is missing" in result.stderr
    assert archived(tmp_path) == {place(each.hash) for each in (one, two, three)}
    assert json.loads(run("import", "in/sub", "--json").stdout)["known"] == 2
    assert names(tmp_path) == {"one": 2, "two": 2, "three": 1}


def test_block_shows_and_asks_then_deletes_rows_and_archived_files(run, tmp_path):
    hybrid, worded, kept = (
        v2_torrent("hybrid", [("a", 1)], hybrid=True),
        torrent("Bad.Word.mkv"),
        torrent("kept"),
    )
    for number, each in enumerate((hybrid, worded, kept)):
        (tmp_path / f"{number}.torrent").write_bytes(each.data)
    run("import", "0.torrent", "1.torrent", "2.torrent")
    blocks = (hybrid.hash, "--keyword", "bad word")

    for answer in ("n\n", ""):
        refused = run("block", *blocks, stdin=answer)
        assert refused.returncode == 1
        assert all(
            each in refused.stderr for each in ("Bad.Word.mkv", "delete 2 torrents?", "--yes")
        )
    assert (len(names(tmp_path)), len(archived(tmp_path))) == (3, 4)

    assert (
        run("block", *blocks, stdin="y\n").stdout
        == "Blocked 1 hash and 1 keyword; deleted 2 torrents.\n"
    )
    assert "2 skipped" in run("import", "0.torrent", "1.torrent").stdout
    assert (names(tmp_path), archived(tmp_path)) == ({"kept": 1}, {place(kept.hash)})
    assert {each["value"] for each in json.loads(run("block", "--json").stdout)} == {
        hybrid.hash,
        "bad word",
    }
    assert run("block", "--remove", *blocks).stdout.startswith("Lifted 2 blocks")
    assert run("block", "--list").stdout == "Nothing is blocked.\n"


def test_reclassify_with_an_edited_copy_of_the_rules(run, tmp_path):
    (tmp_path / "a.torrent").write_bytes(torrent("dump.sqlite").data)
    run("import", "a.torrent")
    (tmp_path / "mine.yaml").write_text(run("rules").stdout.replace("book: [", "book: [sqlite, "))
    assert (
        run("reclassify", rules="mine.yaml").stdout
        == "1 torrent: 1 changed, 0 deleted as refused\n"
    )
    (tmp_path / "mine.yaml").write_text("categories: [")
    for command in ("reclassify", "serve"):
        result = run(command, rules="mine.yaml")
        assert (result.returncode, result.stderr[:21]) == (2, "Error: INFOANT_RULES:")


def test_reclassify_shows_what_it_would_delete_and_asks(run, tmp_path):
    made = torrent("bad word.mkv"), torrent("kept", [("a.mkv", 10**9), ("b.nfo", 9)])
    for number, each in enumerate(made):
        (tmp_path / f"{number}.torrent").write_bytes(each.data)
    run("import", "0.torrent", "1.torrent")
    (tmp_path / "mine.yaml").write_text("refused_terms: [bad word]\nadvertising: [{path: nfo$}]")
    refused = run("reclassify", rules="mine.yaml", stdin="y\n")
    assert f"{made[0].hash}  bad word.mkv" in refused.stderr
    assert f"{made[1].hash}  b.nfo" in refused.stderr
    assert "1 torrent and the rows of 1 file; to go ahead, give --yes" in refused.stderr
    assert (refused.returncode, len(names(tmp_path))) == (1, 2)

    def answer_at_a_terminal(text):
        ours, theirs = os.openpty()
        os.write(ours, text)
        env = environment(tmp_path, rules=tmp_path / "mine.yaml")
        subprocess.run([*INFOANT, "reclassify"], stdin=theirs, env=env, capture_output=True)
        os.close(ours), os.close(theirs)
        return len(names(tmp_path))

    assert [answer_at_a_terminal(each) for each in (b"n\n", b"y\n")] == [2, 1]
    run("import", "0.torrent")
    assert "1 deleted" in run("reclassify", "--yes", rules="mine.yaml").stdout


def test_the_archive_spares_the_network_is_verified_and_holds_no_tracker(serve, cache, tmp_path):
    legacy = torrent("长江.mkv".encode("gbk"), outside=TRACKER | {"encoding": "GBK"})
    spoilt, swapped = torrents(2)
    tracker_inside = torrent(info=TRACKER)
    batch = cache.add(legacy, spoilt, swapped, tracker_inside)
    service = serve(archive_dir=tmp_path / "archive")
    assert service.crawl(batch)["stored"] == 4
    assert archived(tmp_path) == set(map(place, batch[:3]))
    assert not any(
        b"PASSKEY" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()
    )

    (tmp_path / "archive" / place(spoilt.hash)).write_bytes(spoilt.data[:50])
    (tmp_path / "archive" / place(swapped.hash)).write_bytes(legacy.data)
    assert service.crawl(batch, dbname="second")["stored"] == 4
    assert [len(cache.asked(each)) for each in batch] == [1, 2, 2, 2]
    assert service.rows("SELECT name FROM torrent WHERE source = 'archive'", dbname="second") == [
        {"name": "长江.mkv"}
    ]
    assert (tmp_path / "archive" / place(swapped.hash)).read_bytes() == swapped.data


def test_of_a_refused_torrent_nothing_but_the_hash_is_kept_or_logged(serve, cache, tmp_path):
    (tmp_path / "rules.yaml").write_text("refused_terms: [zebra crossing]")
    service = serve(
        rules="rules.yaml", archive_dir=tmp_path / "archive", log_level="debug", max_files=2
    )
    padded = [("a", 1), {"attr": "p", "length": 1}, ("b", 1)]
    batch = cache.add(
        torrent("Quagga", [("Zebra.Crossing.avi", 1)]),
        torrent("n", padded),
        torrent("n", [*padded, ("c", 1)]),
    )
    callback = service.crawl(batch)
    assert (callback["status"], callback["stored"], callback["skipped"]) == (0, 1, 2)
    reasons = [each.reason for each in service.soap.results(callback["sessionId"], "skipped")]
    assert reasons == ["blocked by the rules", "3 files, more than INFOANT_MAX_FILES (2)"]
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"Quagga" not in written
    assert b"Zebra" not in written
