"""Brings an existing index in, verifies it, prunes it, and hands its torrents out."""

import gzip
import json
import subprocess
from functools import partial

import pytest
import requests
from lxml import etree

from infoant.cli.start_addresses import start_addresses
from tests.support import SAMPLES, needs_samples, wait_for
from tests.support.indexes import bitmagnet, magnetico_file, magnetico_on_postgresql
from tests.support.service import INFOANT, environment, infoant, sqlite_rows
from tests.support.torrents import torrent, unknown_hash, v2_torrent

GB = 10**9
FILM = "Garden.1990.1080p.BluRay.x264-GRP"
FILES = [("Garden.mkv", 2 * GB), ("Garden.nfo", 900), ("Visit us.url", 90)]
FOUND = "2020-04-29T16:01:00+00:00"


@pytest.fixture
def run(tmp_path):
    return partial(infoant, tmp_path)


def exported(run, *options):
    return {
        row["name"]: row for row in map(json.loads, run("export", *options).stdout.splitlines())
    }


def pick(row, *names):
    return tuple(row[name] for name in names)


def test_a_number_beyond_64_bits_spoils_no_other_row(run, tmp_path):
    huge_file = {"size": 5, "files": [{"path": "a", "size": 2**64}]}
    release = {"kind": "movie", "title": "Tide", "year": 2**64}
    huge_year = {"raw_name": "Tide", "files": [{"path": "a.mkv", "size": 5}], "release": release}
    rows = [{"infohash": unknown_hash(), "name": "Tide"} | each for each in (huge_file, huge_year)]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = run("import", "t.jsonl")
    assert result.stdout == "2 rows: 1 stored, 0 known, 0 skipped, 1 failed\n"
    assert "line 1: its size does not fit in 64 bits" in result.stderr


@pytest.mark.parametrize("kind", ["magnetico's file", "magnetico", "bitmagnet"])
def test_another_programs_database_is_moved_in(run, tmp_path, stack, database_servers, kind):
    torrents = [
        (unknown_hash(), FILM, [*FILES, (".pad/16", 16)]),
        (unknown_hash(), "Tide.epub", [("Tide.epub", 5000)]),
        (unknown_hash(), "forbidden", [("forbidden", 1)]),
    ]
    if kind == "magnetico's file":
        path = magnetico_file(tmp_path / "database.sqlite3", torrents)
        source, option, before = path, f"sqlite:///{path}", path.read_bytes()
    else:
        db = stack.enter_context(database_servers("postgresql").database())
        source = option = db.option
        magnetico_on_postgresql(db, torrents) if kind == "magnetico" else bitmagnet(db, torrents, 7)
    assert "`infoant import`" in run("copy", "--db", option, "--to", "other").stderr
    run("block", "--keyword", "forbidden", "--yes")
    result = run("import", source)
    assert result.stdout == "3 rows: 2 stored, 0 known, 1 skipped, 0 failed\n", result.stderr
    rows = exported(run)
    film = rows[FILM]
    assert [each["path"] for each in film["files"]] == ["Garden.mkv", "Garden.nfo"]
    assert pick(film, "total_size", "file_count", "category") == (2 * GB + 990, 3, "movie")
    assert pick(film, "first_seen", "hits", "verified") == (FOUND, 0, False)
    assert film["seeders"] == (7 if kind == "bitmagnet" else None)
    assert pick(rows["Tide.epub"], "category", "file_count") == ("book", 1)
    assert FILM in run("search", "garden", "--year", "1990", "--unverified").stdout
    assert run("search", "garden", "--verified").stdout == ""
    assert run("import", source).stdout == "3 rows: 0 stored, 2 known, 1 skipped, 0 failed\n"
    assert exported(run) == rows
    if kind == "magnetico's file":
        assert (list(tmp_path.glob("database*")), path.read_bytes()) == ([path], before)


def test_a_database_that_cannot_be_read_is_named_without_its_password(run, database_servers, stack):
    db = stack.enter_context(database_servers("postgresql").database())
    assert "neither magnetico's database nor bitmagnet's" in run("import", db.option).stderr
    result = run("import", db.as_user("admin", "not-the-password").option, "--json")
    assert (result.returncode, "cannot be read" in result.stderr) == (1, True)
    assert "not-the-password" not in result.stdout + result.stderr


@needs_samples
def test_the_samples_keep_their_names_sizes_times_and_counts(run):
    names = ("torrents.csv", "bitmagnet.ndjson", "magnetico.jsonl", "base64-dump.csv")
    assert run("import", *(SAMPLES / "inputs" / name for name in names)).returncode == 0
    rows = exported(run)
    columns = ("total_size", "first_seen", "seeders", "leechers", "category")
    episode = rows["Orchard.S01E05.720p.WEB.h264-GRP"]
    assert pick(episode, *columns) == (1000040400, FOUND, 10, 2, "movie")
    assert pick(episode["release"], "season", "episode") == (1, 5)
    assert pick(rows["Regatta; 2014-07-13 21:00 HD"], *columns[:4]) == (360000066, FOUND, 0, 1)
    assert pick(rows["Regatta 2014.07.13 21:00 HD"], *columns[:3]) == (123456789, FOUND, None)
    assert len(rows[FILM]["files"]) == 2
    assert rows["Harbour 2015 720p"]["first_seen"] == "2016-03-04T10:11:12+00:00"


def test_export_and_import_is_a_round_trip(run, tmp_path, db):
    made = [torrent(FILM, FILES), v2_torrent("hybrid", [("x.mp3", 1)], hybrid=True)]
    made += [torrent("Odd [Cut] - 2 (2010).avi", size=GB, info={"private": 1})]
    for number, each in enumerate(made):
        (tmp_path / f"{number}.torrent").write_bytes(each.data)
    (tmp_path / "list.csv").write_text(f"hash,name,seeders\n{unknown_hash()},Show.S01E01.720p,4")
    run("import", tmp_path, "list.csv")
    run("import", "0.torrent")
    run("export", "-o", "all.jsonl.gz")
    assert run("import", "all.jsonl.gz", "--db", db.option).returncode == 0
    before = exported(run)
    assert exported(run, "--db", db.option) == before
    assert pick(before[FILM], "hits", "verified") == (2, True)
    assert pick(before["Show.S01E01.720p"], "labels", "verified") == ([], False)


def test_bad_rows_are_named_and_columns_can_be(run, tmp_path):
    one, other = unknown_hash(), unknown_hash()
    text = f"Key;Titel;Größe;Datum\r\n{one};Möwe;1.5 GB;01/02/2021\r\n#REF!;a;1;\r\n"
    text += f"{unknown_hash()};b;big;\r\n{other};c;1.234.567;25/12/2020\r\n"
    (tmp_path / "t.csv").write_text(text, encoding="utf-16")
    assert "--column hash=HEADER" in run("import", "t.csv").stderr
    assert (
        "no column Nope"
        in run("import", "t.csv", "--column", "hash=Key", "--column=name=Nope").stderr
    )
    assert run("import", "t.csv", "--column", "colour=x").returncode == 2
    columns = [
        f"--column={each}" for each in ("hash=Key", "name=Titel", "size=Größe", "time=Datum")
    ]
    result = run("import", "t.csv", *columns, TZ="Asia/Tokyo")
    assert (result.returncode, result.stdout) == (
        1,
        "4 rows: 2 stored, 0 known, 0 skipped, 2 failed\n",
    )
    assert "t.csv: line 3: it has no hash where one should be: #REF!" in result.stderr
    assert "t.csv: line 4: its size 'big' is not a size" in result.stderr
    expected = (1.5 * 2**30, "2021-01-31T15:00:00+00:00")
    assert pick(exported(run)["Möwe"], "total_size", "first_seen") == expected
    (tmp_path / "old.csv").write_text(f"hash,name\n{unknown_hash()},Café", encoding="cp1252")
    assert "line 2: its name is not UTF-8" in run("import", "old.csv").stderr


def test_a_long_file_keeps_its_order_and_the_rows_before_a_cut(run, tmp_path):
    hashes = [unknown_hash() for _ in range(9000)]
    lines = [json.dumps({"infoHash": each, "name": each, "size": 1}) for each in hashes]
    (tmp_path / "cut.gz").write_bytes(gzip.compress("\n".join(lines).encode())[:-3000])
    # It is no fork of the test's process, since it starts a second process of its own.
    command = [*INFOANT, "import", "cut.gz"]
    result = subprocess.run(command, env=environment(tmp_path), cwd=tmp_path, capture_output=True)
    assert (result.returncode, b"damaged gzip" in result.stderr) == (1, True)
    stored = list(exported(run))
    assert stored == hashes[: max(len(stored), 8500)]


def test_a_job_verifies_an_imported_row(serve, cache, db, tmp_path):
    real, fake = torrent(FILM, FILES), torrent("Show.S01E01.1080p", [("a.mkv.exe", GB)])
    nowhere = unknown_hash()
    rows = [f"{each},As imported,5,2020-04-29T16:01Z" for each in (real.hash, fake.hash, nowhere)]
    (tmp_path / "t.csv").write_text("\n".join(["hash,name,size,date", *rows]))
    (tmp_path / "rules.yaml").write_text("labels: [{name: suspicious, action: skip}]")
    service = serve(workers=1, rules=tmp_path / "rules.yaml")
    db = db.embedded_in(service, "index") if db.target.type == "sqlite" else db

    def run(*arguments):
        return service.command(*arguments, "--db", db.option)

    run("import", tmp_path / "t.csv")
    callback = service.crawl([*cache.add(real, fake), nowhere], **db.arguments)
    assert pick(callback, "status", "stored", "known", "skipped") == (0, 1, 1, 1)
    run("import", tmp_path / "t.csv", "--column", "name=date")
    rows = {row["infohash"]: row for row in exported(run).values()}
    columns = ("name", "verified", "hits", "first_seen")
    assert pick(rows[real.hash], *columns) == (FILM, True, 1, FOUND)
    assert pick(rows[nowhere], *columns) == ("As imported", False, 1, FOUND)
    assert real.hash in run("search", "garden nfo").stdout
    assert real.hash not in run("search", "as imported").stdout
    assert service.crawl([real.hash], **db.arguments)["known"] == len(cache.asked(real.hash)) == 1


def test_a_copy_replaces_an_imported_row_with_a_verified_one(run, tmp_path):
    real = torrent(FILM, FILES)
    (tmp_path / "a.torrent").write_bytes(real.data)
    run("import", "a.torrent")
    run("import", "-", "--db", "other", stdin=f"hash,name,date\n{real.hash},x,2020-04-29T16:01Z")
    run("copy", "--to", "other")
    assert pick(exported(run, "--db", "other")[FILM], "verified", "first_seen") == (True, FOUND)


def fill(run, tmp_path, *options):
    rows = [f"{unknown_hash()},old film {n},2020-01-01,{n % 2 or ''}" for n in range(2000)]
    rows += [f"{unknown_hash()},old book,2020-01-01,9", f"{unknown_hash()},new film,,0"]
    (tmp_path / "t.csv").write_text("\n".join(["hash,name,date,seeders", *rows]))
    run("import", "t.csv", *options)


def test_prune_deletes_what_is_selected_and_leaves_no_block(run, tmp_path, db):
    fill(run, tmp_path, "--db", db.option)
    prune = partial(run, "prune", "--db", db.option)
    for arguments in ((), ("",), ("--not-seen-for", "180")):
        assert prune(*arguments, "--yes").returncode == 2
    declined = prune("film", stdin="n\n")
    assert (declined.returncode, "2,001 of the 2,002" in declined.stderr) == (1, True)
    stale = ("--not-seen-for", "180d", "--max-seeders", "5", "--yes")
    assert prune(*stale).stdout == "Deleted 1,000 torrents.\n"
    assert prune("film", "-new", stdin="y\n").stdout.endswith("Deleted 1,000 torrents.\n")
    assert sorted(exported(run, "--db", db.option)) == ["new film", "old book"]
    assert "2,000 stored" in run("import", "t.csv", "--db", db.option).stdout


def test_prune_shrinks_the_file_beside_a_service_and_removes_archived_files(serve, cache, tmp_path):
    service = serve(workers=1, archive_dir=tmp_path / "archive")
    fill(service.command, service.folder)
    service.crawl(cache.add(torrent("real film.mp3"), torrent("real book.mp3")))

    def on_disk():
        return sum(each.stat().st_size for each in service.folder.glob("data/*/catalogue.sqlite3*"))

    before = on_disk()
    assert service.command("prune", "film", "--yes").returncode == 0
    assert on_disk() < before / 3
    assert len(list(tmp_path.glob("archive/*/*"))) == 1
    assert service.crawl(cache.add(torrent()))["stored"] == 1


def test_prune_leaves_an_archived_file_that_another_catalogue_has(serve, cache, tmp_path):
    service = serve(workers=1, archive_dir=tmp_path / "archive")
    hashes = cache.add(torrent("film.mp3"))
    for name in ("one", "two"):
        service.crawl(hashes, dbname=name)
    assert service.command("copy", "--db", "one", "--to", "three").returncode == 0
    for name, files_left in (("two", 1), ("one", 1), ("three", 0)):
        assert "Deleted 1" in service.command("prune", "film", "--yes", "--db", name).stdout
        assert len(list(tmp_path.glob("archive/*/*.torrent"))) == files_left


def test_quotes_in_a_title_and_a_comma_in_a_size_are_kept(run, tmp_path):
    cells = {
        '"Weird Al" Live': '"Weird Al" Live',
        '"Yes; No" and "Maybe"': '"Yes; No" and "Maybe"',
        '"A ""B""; C" ': 'A "B"; C',
    }
    rows = [f"{cell};1,5 GB;magnet:?xt=urn:btih:{unknown_hash()};{'1' * 40}" for cell in cells]
    imported(run, tmp_path, "\n".join(["Name;Size;Link;SHA1", *rows]))
    found = [pick(row, "raw_name", "total_size") for row in exported(run).values()]
    assert sorted(found) == sorted((name, 3 * 2**29) for name in cells.values())


def test_a_watch_prunes_the_consoles_catalogue(serve, run, tmp_path):
    fill(partial(run, console_db="index"), tmp_path)
    watch = {"name": "tidy", "prune": {"words": "film", "not_seen_for": "180d"}}
    service = serve(workers=1, console_db="index", watch=json.dumps([watch]))
    wait_for(lambda: "2,000 torrents deleted" in service.command("watch").stdout)
    [path] = tmp_path.glob("data/*/index.sqlite3")
    assert len(sqlite_rows(path, "SELECT * FROM torrent")) == 2
    for prune in ({}, {"colour": "red"}, {"max_seeders": -1}):
        result = run("serve", watch=json.dumps([watch | {"prune": prune}]))
        assert (result.returncode, "the watch tidy" in result.stderr) == (2, True)


def test_a_client_grabs_a_file_with_trackers_that_libtorrent_loads(serve, cache, tmp_path):
    libtorrent = pytest.importorskip("libtorrent")
    trackers = ["udp://one.example:6969/announce", "https://two.example/announce"]
    settings = {"magnet_trackers": ",".join(trackers), "api_keys": "k&y"}
    service = serve(workers=1, archive_dir=tmp_path / "archive", **settings)
    public, private = torrent("Tïde.epub"), torrent("Own.epub", info={"private": 1})
    hybrid = v2_torrent("hybrid", [("x.epub", 1)], hybrid=True)
    service.crawl(cache.add(public, private, hybrid))
    [elsewhere] = cache.add(torrent())
    service.crawl([elsewhere], dbname="another")

    feed = requests.get(f"{service.base}/torznab/api", {"t": "book", "apikey": "k&y"}).content
    links = {
        item.findtext("title"): item.find("enclosure").get("url")
        for item in etree.fromstring(feed).iter("item")
    }
    assert libtorrent.parse_magnet_uri(links["hybrid"]).trackers == trackers
    loaded = libtorrent.load_torrent_buffer(requests.get(links["Tïde.epub"]).content)
    assert (str(loaded.ti.info_hash()), loaded.trackers) == (public.hash, trackers)
    assert requests.get(links["Tïde.epub"] + "x").status_code == 403
    files = f"{service.base}/api/v1/torrents"
    assert requests.get(f"{files}/{private.hash}.torrent").content == private.data
    assert "tr=" not in requests.get(f"{files}/{private.hash}").json()["magnet"]
    assert requests.get(f"{files}/{elsewhere}.torrent").status_code == 404
    page = requests.get(f"{service.base}/search").text
    assert (f"{public.hash}.torrent" in page, f"{private.hash}.torrent" in page) == (True, False)


@needs_samples
def test_start_addresses_come_from_their_own_column():
    found = list(start_addresses(str(SAMPLES / "inputs/start-addresses.csv")))
    assert found == ["https://books.example.org/", "https://maps.example.org/list"]


def imported(run, tmp_path, text, name="dump.csv"):
    (tmp_path / name).write_text(text)
    return run("import", tmp_path / name)


def test_a_later_dump_brings_newer_counts_and_times(run, tmp_path, db):
    run = partial(run, db=db.option)
    infohash = unknown_hash()
    header = "hash,name,seeders,added,last_seen\n"
    imported(run, tmp_path, f"{header}{infohash},a,0,2019-01-01T00:00Z,2020-01-01T00:00Z\n")
    imported(run, tmp_path, f"{header}{infohash},a,500,2019-01-01T00:00Z,2021-01-01T00:00Z\n")
    imported(run, tmp_path, f"hash,name\n{infohash},a\n")
    assert pick(exported(run)["a"], "seeders", "last_seen") == (500, "2021-01-01T00:00:00+00:00")


def test_cells_are_read_as_people_write_them_and_a_cut_row_is_refused(run, tmp_path):
    a, b, c, d, e = (unknown_hash() for _ in range(5))
    rows = [
        f'{a},"Open quote,1400,1.2K',
        f'{b},12" mix,1.5,-',
        f'{c},"x\n{{\ny",\\N,3',
        f"{d},-,1,1",
    ]
    text = "\n".join(["hash,name,Size (MB),seeders", *rows, f"{e},Cut,15"])
    result = imported(run, tmp_path, text)
    assert result.stdout == "5 rows: 4 stored, 0 known, 0 skipped, 1 failed\n"
    assert "line 8: the file ends in the middle of it" in result.stderr
    assert "1 count was left out (first: line 2: '1.2K'" in result.stderr
    found = {row["infohash"]: pick(row, "total_size", "seeders") for row in exported(run).values()}
    assert found == {a: (1400 * 2**20, None), b: (3 * 2**19, None), c: (0, 3), d: (2**20, 1)}
    assert json.loads(run("prune", "--max-size", "1.2M", "--yes", "--json").stdout)["deleted"] == 1
    refused = run("import", tmp_path / "dump.csv", "--column", "time=Nope")
    assert ("no column Nope" in refused.stderr, "Exception" in refused.stderr) == (True, False)


@pytest.mark.parametrize(
    ("option", "value", "problem"),
    [
        ("--not-seen-for", "", "is empty"),
        ("--label", "", "is empty"),
        ("--not-seen-for", "6m", "minutes or months"),
    ],
)
def test_prune_refuses_a_filter_that_could_select_more_than_was_meant(run, option, value, problem):
    result = run("prune", option, value, "--max-seeders", "9", "--yes")
    assert (result.returncode, problem in result.stderr) == (2, True)
