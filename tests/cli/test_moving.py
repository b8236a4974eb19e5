"""`export` and `copy`"""

import csv
import gzip
import json
from datetime import date
from functools import partial

import pytest
import sqlalchemy as sa

from infoant.api.copying import Copy
from infoant.api.search import Search
from infoant.catalogue import tables
from infoant.core.masking.records import RecordMask
from infoant.sites.memory import PageState
from infoant.sites.records.batch import Crawl
from infoant.sites.records.pages import PageRecords
from infoant.sites.states import write_states
from infoant.sites.visits import Visit, write_visits
from infoant.torrents.storage import reads
from infoant.torrents.storage.blocks import Block, add_blocks
from infoant.torrents.storage.demand import add_demand
from infoant.torrents.trackers.counts import Counts, write_counts
from infoant.videos.table import video
from tests.support.catalogues import OWN_VIDEOS, pools, store
from tests.support.databases import sqlite
from tests.support.service import infoant
from tests.support.torrents import torrent, torrents, unknown_hash, v2_torrent

COPIED = [
    tables.torrent,
    tables.torrent_file,
    tables.search,
    tables.block,
    tables.page_record,
    tables.page_state,
    tables.demand,
    video,
]
FILM = torrent("=Sintel 长江 🎬\u2028", [("a/film.mkv", 2**33), ("b.srt", 5)])


@pytest.fixture
def new_file(stack, tmp_path):
    def make(name):
        (tmp_path / name).mkdir()
        db = stack.enter_context(sqlite(tmp_path / name))
        db.catalogue = pools().check(db.target)
        stack.callback(db.catalogue.close)
        return db

    return make


@pytest.fixture
def source(new_file):
    catalogue = (db := new_file("source")).catalogue
    hybrid = v2_torrent("hybrid", [("x.mp3", 1)], hybrid=True)
    for some in (torrents(30), [FILM], [FILM, hybrid], [torrent(info={"private": 1})]):
        store(catalogue, some)
    db.run("DELETE FROM torrent WHERE id IN (1, 7)")
    blocks = [Block.of_hash(unknown_hash()), Block.of_keyword("forbidden")]
    catalogue.write(partial(add_blocks, blocks=blocks))
    visit = Visit("http://x/", "start", records=PageRecords("http://x/", "p", {"": '{"a": "é"}'}))
    crawl = Crawl("job", tables.utc_now())
    catalogue.write(partial(write_visits, visits=[visit], crawl=crawl, mask=RecordMask()))
    catalogue.write(partial(write_states, states={"a" * 64: PageState(lastmod="1")}))
    catalogue.write(OWN_VIDEOS.extend)
    clip = {"url": "http://x/1", "page_title": "长江", "upload_date": date(2020, 1, 2)}
    db.run(sa.insert(video).values([clip | {"id": n} for n in range(-1, 150)]))
    catalogue.write(partial(write_counts, by_id={31: Counts(4, 2)}))
    catalogue.write(
        partial(add_demand, totals={(date(2024, 5, n), "NL", "movie"): n for n in range(1, 25)})
    )
    return db


def contents(db):
    return {table.name: sorted(db.rows(sa.select(table))) for table in COPIED}


def test_a_copy_is_whole_there_and_back_and_a_second_changes_nothing(
    source, db, new_file, tmp_path
):
    back, whole = new_file("back"), contents(source)
    for start, end, copied in ((source, db, 31), (source, db, 0), (db, back, 31)):
        result = infoant(tmp_path, "copy", "--db", start.option, "--to", end.option, "--json")
        counts = json.loads(result.stdout or "{}")
        assert (counts.get("copied"), counts.get("updated")) == (copied, 0), result.stderr
        assert contents(end) == whole
    catalogue = pools().check(db.target)
    assert store(catalogue, [torrent("sintel too"), torrent("forbidden")]) == ["stored", "skipped"]
    assert [each["id"] for each in Search.read("sintel").run(catalogue).torrents] == [34, 31]
    catalogue.close()


def test_a_copy_resumes_and_merges_with_what_is_there(source, db, catalogue, monkeypatch):
    monkeypatch.setattr(reads, "_PAGE_TORRENTS", 4)
    for some in ([torrent("theirs 1"), torrent("theirs 2")], [FILM]):
        store(catalogue, some)
    catalogue.write(partial(add_blocks, blocks=[Block.of_keyword("hybrid")]))
    interrupted = Copy(source.catalogue, catalogue).run()
    assert (next(interrupted), next(interrupted)) == (1, 5)  # and two more pages are under way
    interrupted.close()
    list((copy := Copy(source.catalogue, catalogue)).run())
    counts = [copy.counts[name] for name in ("copied", "updated", "unchanged", "blocked")]
    assert counts == [16, 1, 13, 1]
    ids = [set(each.rows("SELECT id, infohash FROM torrent")) for each in (source, db)]
    assert sorted(each[0] for each in ids[0] - ids[1]) == [2, 3, 31, 32]  # taken, merged, blocked
    film, original = (
        each.read(partial(reads.read_torrent, infohash=FILM.hash))
        for each in (catalogue, source.catalogue)
    )
    assert film == original | {"id": 3, "last_seen": film["last_seen"]}
    assert film["last_seen"] > original["last_seen"]
    assert (
        db.rows("SELECT count(*) FROM infoant_search")
        == db.rows("SELECT count(*) FROM torrent")
        == [(32,)]
    )
    assert store(catalogue, [torrent()]) == ["stored"]


def test_export_gives_json_lines_with_files_or_csv(source, tmp_path):
    export = partial(infoant, tmp_path, "export", "--db", source.option)
    assert len([json.loads(line) for line in export().stdout.splitlines()]) == 31
    shown = json.loads(infoant(tmp_path, "show", FILM.hash, "--db", source.option, "--json").stdout)
    for choice in (["sintel", "-hybrid"], ["--category", "movie", "--min-size", "1G"], [FILM.hash]):
        assert json.loads(export(*choice).stdout) == shown
    assert export("长江", "-o", "out.csv").stderr == "1 torrent exported\n"
    with (tmp_path / "out.csv").open(newline="") as file:
        [row] = csv.DictReader(file)
    assert (row["raw_name"][:8], row["seeders"], row["hits"]) == ("'=Sintel", "4", "2")
    assert "cannot write no/out.csv: No such file" in export("-o", "no/out.csv").stderr


def test_an_export_to_gz_is_gzipped(source, tmp_path):
    infoant(tmp_path, "export", "--db", source.option, "-o", "out.csv.gz")
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).startswith(b"id,")


def test_blocks_that_come_with_a_later_copy_are_reported_and_can_be_applied(source, tmp_path):
    run = partial(infoant, tmp_path)
    assert "--apply" not in run("copy", "--db", source.option, "--to", "new").stderr
    run("block", FILM.hash, "-k", "hybrid", "-y", "--db", source.option)
    assert "still has 2 torrents" in run("copy", "--db", source.option, "--to", "new").stderr
    assert run("block", "--apply", "-y", "--db", "new").stdout == "Deleted 2 torrents.\n"
    assert run("show", FILM.hash, "--db", "new").returncode == 1


def test_an_error_names_the_database_that_it_is_about(source, tmp_path):
    result = infoant(tmp_path, "copy", "--db", source.option, "--to", "postgresql://127.0.0.1:1/x")
    assert result.stderr.startswith("Error: postgresql://")


def test_a_mistyped_source_makes_nothing(tmp_path):
    result = infoant(tmp_path, "copy", "--db", "typo", "--to", "new")
    assert (result.returncode, "there is no catalogue" in result.stderr) == (1, True)
    assert not list(tmp_path.rglob("*.sqlite3"))


def test_a_copy_leaves_other_videos_and_a_masters_table_alone(source, new_file, tmp_path):
    own, masters = new_file("own"), new_file("masters")
    own.catalogue.write(OWN_VIDEOS.extend)
    own.run("INSERT INTO video (id, url) VALUES (1, 'http://other/'), (2, 'http://x/1')")
    source.run(sa.update(video).values(crawled_at=tables.utc_now()))
    result = infoant(tmp_path, "copy", "--db", source.option, "--to", own.option)
    assert ("150 videos" in result.stdout, "1 video left out" in result.stderr) == (True, True)
    assert own.rows("SELECT page_title FROM video WHERE id IN (1, 2)") == [(None,), ("长江",)]
    masters.run("CREATE TABLE video (id INT, url TEXT, theirs INT)")
    result = infoant(tmp_path, "copy", "--db", source.option, "--to", masters.option)
    assert "the master's own" in result.stderr
    assert masters.rows("SELECT * FROM video") == []


def test_files_that_are_replaced_keep_their_modes(source, tmp_path):
    for name in ("all.jsonl", "failed.txt"):
        (tmp_path / name).write_text(f"{(missed := unknown_hash())}\n")
        (tmp_path / name).chmod(0o640)
    with (tmp_path / "failed.txt").open() as reader:
        infoant(tmp_path, "export", "--db", source.option, "-o", "all.jsonl")
        infoant(tmp_path, "crawl", other := unknown_hash(), "--failed", "failed.txt")
        assert reader.read() == f"{missed}\n"  # so the old file was not written over
    assert (tmp_path / "failed.txt").read_text() == f"{other}\n"
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in ("all.jsonl", "failed.txt")} == {
        0o640
    }
