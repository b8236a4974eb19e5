"""Finding, checking and writing the master's table of videos."""

import json
import threading
from dataclasses import replace
from datetime import date

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects import mssql

from infoant.catalogue.errors import WriteRefused
from infoant.core.errors import DatabaseUnusable
from infoant.core.timers import timers
from infoant.profiles.extraction import Extraction
from infoant.videos.checks import Readiness
from infoant.videos.table import FIELD_KINDS
from infoant.videos.values import NoRoom, ValueKind, VideoColumn
from tests.support.catalogues import pools, video_tables
from tests.support.databases import PASSWORD, new_name, sqlite
from tests.support.service import infoant, sqlite_locked

BASIC = "id INT PRIMARY KEY, title VARCHAR(99), url VARCHAR(200)"


def clips(db, columns, mapped):
    """Makes the master's table with one row, and gives the pools that map it."""
    db.run(f"CREATE TABLE clips ({BASIC}, {columns})", "INSERT INTO clips (id) VALUES (1)")
    return video_tables(video={"table": "clips", "columns": mapped})


def write(catalogues, db, own=None, *, noted="no_room", **fields):
    catalogue = catalogues.check(db.target)
    rows = catalogue.read(catalogues.of(db.target).open, gated=False)
    details = Extraction("p/v", fields | (own or {}))
    try:
        written = catalogue.write(lambda db: rows.write(db, 1, "", details), gated=False)
        return getattr(written, noted)
    finally:
        catalogue.close()


def on(database_servers, stack, kind):
    return stack.enter_context(database_servers(kind).database())


def test_what_a_page_lacks_is_left_alone(db):
    video_tables().check(db.target).close()
    db.run("INSERT INTO video (id) VALUES (1)")
    write(
        video_tables(),
        db,
        {"likes": 1, "lang": "en"},
        page_title="a",
        view_count=5,
        tags=["x", "y"],
    )
    write(video_tables(), db, {"likes": 2, "lang": None}, page_title="b", view_count=None, tags=[])
    write(video_tables(), db, description="")
    [(*values, extra)] = db.rows(
        "SELECT page_title, view_count, tags, description, extra FROM video"
    )
    assert (values, json.loads(extra)) == (["b", 5, "x, y", None], {"likes": 2, "lang": "en"})


def test_a_mapped_table_needs_no_other_and_gets_only_its_columns(db):
    catalogues = clips(db, "Secs INT, uploader VARCHAR(9)", {"duration_s": "secs"})
    write(catalogues, db, duration_s=0, uploader="ours")
    assert db.rows("SELECT * FROM clips") == [(1, None, None, 0, None)]
    assert db.tables() == {"clips"}


def test_text_is_cut_but_an_address_or_a_number_is_not(db):
    mapped = {"uploader": "a", "tags": "b", "thumbnail_url": "c", "view_count": "d"}
    catalogues = clips(db, ", ".join(f"{name} VARCHAR(5)" for name in "abcd"), mapped)
    values = {"uploader": "Blender", "tags": ["ab", "cd"], "view_count": 123_456}
    assert write(catalogues, db, thumbnail_url="http://x/y", **values) == ["c", "d"]
    assert db.rows("SELECT a, b, c, d FROM clips") == [("Blend", "ab, c", None, None)]
    assert write(catalogues, db, noted="shortened", **values) == ["a", "b"]
    assert write(catalogues, db, noted="shortened", uploader="Ann") == []


@pytest.mark.parametrize(
    ("column_type", "cut"),
    [
        (mssql.NVARCHAR(4), "a长🎬"),
        (mssql.NVARCHAR(3), "a长"),
        (mssql.VARCHAR(6, "Latin1_General_100_CI_AS_SC_UTF8"), "a长"),
        (mssql.VARCHAR(2, "Chinese_PRC_CI_AS"), "a"),
        (mssql.NVARCHAR(), "a长🎬b"),
    ],
)
def test_sql_server_measures_in_its_own_units(column_type, cut):
    column = VideoColumn(sa.column("c", column_type), [ValueKind.TEXT], "mssql")
    assert column.fit("a长🎬b") == cut


def test_json_is_never_cut():
    with pytest.raises(NoRoom):
        VideoColumn(sa.column("c", sa.String(5)), [ValueKind.JSON], "mysql").fit({"a": 1})


def test_postgresqls_own_types(database_servers, stack):
    db = on(database_servers, stack, "postgresql")
    db.run("CREATE DOMAIN short AS VARCHAR(3)")
    mapped = {"tags": "a", "extra": "b", "upload_date": "c", "uploader": "d", "duration_s": "e"}
    catalogues = clips(db, "a TEXT[], b JSONB, c TIMESTAMPTZ, d short, e NUMERIC(9, 2)", mapped)
    db.run("""UPDATE clips SET b = '{"theirs": 1}'""")
    day = date(2020, 1, 2)
    write(catalogues, db, {"on": day}, tags=["x"], upload_date=day, uploader="Anna", duration_s=3)
    assert db.rows("SELECT a, b, extract(epoch FROM c), d, e FROM clips") == [
        (["x"], {"theirs": 1, "on": "2020-01-02"}, 1577923200, "Ann", 3)
    ]


def test_mysqls_own_types(database_servers, stack):
    db = on(database_servers, stack, "mysql")
    mapped = {"description": "a", "upload_date": "b", "uploader": "c"}
    catalogues = clips(db, "a TINYTEXT CHARSET utf8mb4, b TIMESTAMP NULL, c VARCHAR(9)", mapped)
    write(catalogues, db, description="长" * 99, upload_date=date(2020, 1, 2))
    assert write(catalogues, db, upload_date=date(1965, 5, 1)) == ["b"]
    with pytest.raises(WriteRefused, match="`c`"):  # it is Latin-1
        write(catalogues, db, description="new", uploader="长")
    assert db.rows("SELECT a, UNIX_TIMESTAMP(b), c FROM clips") == [("长" * 85, 1577923200, None)]


def test_mariadbs_json_and_a_login_that_has_only_some_columns(database_servers, stack):
    db, user = on(database_servers, stack, "mysql"), new_name()
    catalogues = clips(db, "a JSON, b INT, c SET('x')", {"tags": "a"})
    write(catalogues, db, tags=["x", "y"])
    db.run(f"CREATE USER {user} IDENTIFIED BY '{PASSWORD}'")
    db.run(f"GRANT SELECT (id, url, b), UPDATE (b) ON clips TO {user}")
    counting = video_tables(video={"table": "clips", "columns": {"view_count": "b"}})
    write(counting, db.as_user(user), view_count=3)
    assert db.rows("SELECT a, b FROM clips") == [('["x", "y"]', 3)]
    readiness = counting.check_for_any_job(db.as_user(user).target)
    assert (readiness.videos_problem, "denied" in readiness.catalogue_problem) == ("", True)
    with pytest.raises(DatabaseUnusable, match=r"clips\.c is SET"):
        write(video_tables(video={"table": "clips", "columns": {"tags": "c"}}), db)


@pytest.mark.parametrize("theirs", ["[]", "0", "plain text", '{"exact": 0.123456789012345678901}'])
def test_json_that_cannot_be_added_to_is_left_alone(db, theirs):
    catalogues = clips(db, "more VARCHAR(99)", {"extra": "more"})
    db.run(f"UPDATE clips SET more = '{theirs}'")
    assert (write(catalogues, db), write(catalogues, db, {"likes": 1})) == ([], ["more"])
    assert db.rows("SELECT more FROM clips") == [(theirs,)]


@pytest.mark.parametrize("kind", ["postgresql", "mysql"])
def test_the_masters_change_to_the_json_meanwhile_is_kept(database_servers, stack, kind):
    db = on(database_servers, stack, kind)
    catalogues = clips(db, "more JSON", {"extra": "more"})
    with db.connect() as master:
        master.exec_driver_sql("""UPDATE clips SET more = '{"paid": true}'""")
        threading.Timer(0.5, master.commit).start()
        write(catalogues, db, {"likes": 1})
    [(more,)] = db.rows("SELECT CONCAT(more, '') FROM clips")
    assert json.loads(more) == {"paid": True, "likes": 1}


def test_a_deferred_constraint_refuses_for_good_and_odd_dates_do_no_harm(database_servers, stack):
    db = on(database_servers, stack, "postgresql")
    columns = "n INT REFERENCES clips INITIALLY DEFERRED, seen TIMESTAMP DEFAULT '-infinity'"
    catalogues = clips(db, columns, {"view_count": "n", "upload_date": "seen"})
    assert write(catalogues, db, view_count=1) == []
    with pytest.raises(WriteRefused, match="foreign key"):
        write(catalogues, db, view_count=2)


def test_an_unrelated_video_table_keeps_out_only_video_jobs(db):
    db.run("CREATE TABLE video (id DATE, title VARCHAR(9), url VARCHAR(9))")
    assert "video.id is DATE" in video_tables().check_for_any_job(db.target).videos_problem


@pytest.mark.parametrize(
    ("columns", "mapped", "cause"),
    [
        ("author INT", {"uploader": "author"}, r"clips\.author is INTEGER, but uploader is text"),
        ("seen DATE", {"view_count": "seen"}, r"clips\.seen is DATE"),
        ("author INT", {"uploader": "autor"}, "no column autor, for uploader"),
        ("tags INT", None, "has its own tags"),
    ],
)
def test_a_table_that_cannot_be_filled_is_refused_and_nothing_is_made(db, columns, mapped, cause):
    catalogues = clips(db, columns, mapped)
    with pytest.raises(DatabaseUnusable, match=cause):
        catalogues.check(db.target)
    with pytest.raises(DatabaseUnusable, match=cause):
        catalogues.check_for_any_job(db.target)
    assert db.tables() == {"clips"}


def test_our_own_columns_are_checked_too(db):
    columns = (f"{name} {'INT' if name == 'uploader' else 'TEXT'}" for name in FIELD_KINDS)
    db.run(f"CREATE TABLE video ({BASIC}, {', '.join(columns)})")
    with pytest.raises(DatabaseUnusable, match=r"video\.uploader is INTEGER"):
        video_tables().check_for_any_job(db.target)


def test_a_mapped_table_is_never_made(db):
    db.run("CREATE TABLE other (id INT)")
    with pytest.raises(DatabaseUnusable, match="no table clips"):
        video_tables(video={"table": "clips"}).check(db.target)
    assert db.tables() == {"other"}


def test_migrate_takes_over_none_of_the_masters_columns(db, tmp_path):
    db.run(f"CREATE TABLE video ({BASIC}, tags VARCHAR(9), profile VARCHAR(9))")
    db.run("INSERT INTO video (id, tags, profile) VALUES (1, 'a', 'b')")
    refused = infoant(tmp_path, "migrate", "--db", db.option)
    assert refused.returncode == 1
    assert all(each in refused.stderr for each in ("tags, profile", "[video]", "--no-video"))
    assert infoant(tmp_path, "migrate", "--db", db.option, "--no-video").returncode == 0
    assert "its own tags, profile" in video_tables().check_for_any_job(db.target).videos_problem
    assert db.rows("SELECT * FROM video") == [(1, None, None, "a", "b")]


def test_migrate_says_what_it_adds_to_a_table_in_any_letter_case(db, tmp_path):
    name = '"Video"' if db.target.type == "postgresql" else "Video"
    db.run(f"CREATE TABLE {name} ({BASIC})", f"INSERT INTO {name} (id) VALUES (1)")
    assert "Added" not in infoant(tmp_path, "migrate", "--db", db.option, "--no-video").stdout
    added = infoant(tmp_path, "migrate", "--db", db.option).stdout
    assert f"Added to the table Video: {', '.join(FIELD_KINDS)}\n" in added
    write(video_tables(), db, page_title="长")
    assert db.rows(f"SELECT page_title FROM {name}") == [("长",)]
    assert "video" not in db.tables()


def test_no_empty_video_is_made_beside_one_outside_the_search_path(database_servers, stack):
    db = on(database_servers, stack, "postgresql")
    db.run("CREATE SCHEMA app", f"CREATE TABLE app.video ({BASIC}, n INT)")
    db.run("INSERT INTO app.video (id) VALUES (1)")
    with pytest.raises(DatabaseUnusable, match=r'table = "app\.video"'):
        video_tables().check(db.target)
    write(
        video_tables(video={"table": "App.Video", "columns": {"view_count": "n"}}), db, view_count=4
    )
    assert (db.rows("SELECT n FROM app.video"), db.tables()) == ([(4,)], set())


def test_a_table_that_cannot_be_seen_in_time_is_not_ready(database_servers, stack, monkeypatch):
    db = on(database_servers, stack, "postgresql")
    (catalogues := video_tables()).check(db.target)
    monkeypatch.setattr(timers, "database_check", 1)
    with db.connect() as locker:
        locker.exec_driver_sql("LOCK TABLE video")
        with pytest.raises(DatabaseUnusable, match="no answer"):
            catalogues.check_for_any_job(db.target)


def test_a_read_only_sqlite_file_is_not_ready_but_a_busy_one_is(tmp_path):
    with sqlite(tmp_path) as db:
        video_tables().check(db.target).close()
    with sqlite_locked(db.target.name):
        assert video_tables().check_for_any_job(db.target) == Readiness()
    db.run("PRAGMA wal_checkpoint(TRUNCATE)")
    copy = db.named(str(tmp_path / "copy.sqlite3"))
    data = bytearray((tmp_path / "catalogue.sqlite3").read_bytes())
    data[18] = 3  # a write version from the future: read-only even to root
    (tmp_path / "copy.sqlite3").write_bytes(data)
    with pytest.raises(DatabaseUnusable, match="readonly"):
        video_tables().check_for_any_job(copy.target)
    pools().check(copy.target, reading=True)


def test_a_check_waits_for_no_reader_of_a_myisam_table(database_servers, stack):
    db = on(database_servers, stack, "mysql")
    catalogues = clips(db, "n INT", {"view_count": "n"})
    db.run("ALTER TABLE clips ENGINE = MyISAM")
    with db.connect() as reader:
        reader.exec_driver_sql("LOCK TABLES clips READ")
        assert catalogues.check(db.target)


def test_a_check_takes_no_write_lock_on_postgresql(database_servers, stack):
    db = on(database_servers, stack, "postgresql")
    catalogues = clips(db, "n INT", {"view_count": "n"})
    with db.connect() as indexer:
        indexer.exec_driver_sql("LOCK TABLE clips IN SHARE MODE")
        assert catalogues.check(db.target)


@pytest.mark.parametrize("kind", ["postgresql", "mysql"])
def test_a_column_that_may_not_be_updated_is_named(database_servers, stack, kind):
    db, user = on(database_servers, stack, kind), new_name()
    catalogues = clips(db, "a INT, b INT", {"view_count": "a", "duration_s": "b"})
    db.run(
        f"CREATE USER {user} {'PASSWORD' if kind == 'postgresql' else 'IDENTIFIED BY'} '{PASSWORD}'"
    )
    db.run(f"GRANT SELECT, UPDATE (a) ON clips TO {user}")
    with pytest.raises(DatabaseUnusable, match="may not UPDATE b in its table clips"):
        catalogues.check(db.as_user(user).target)


def test_a_view_is_ready_only_if_it_can_be_updated(db):
    db.run(f"CREATE TABLE clips ({BASIC}, n INT)")
    db.run("CREATE VIEW sums AS SELECT id, url, max(n) AS n FROM clips GROUP BY id, url")
    with pytest.raises(DatabaseUnusable, match=r"read-only|is a view"):
        video_tables(video={"table": "sums", "columns": {"view_count": "n"}}).check(db.target)
    if db.target.host:
        db.run("CREATE VIEW plain AS SELECT * FROM clips")
        assert video_tables(video={"table": "plain", "columns": {"view_count": "n"}}).check(
            db.target
        )


def test_a_master_with_a_prefix_leaves_another_masters_video_alone(database_servers, stack):
    db = on(database_servers, stack, "postgresql")
    tables = video_tables(master={"monitor": {"table_prefix": "ant_"}})
    tables.check(db.target).close()
    tables.check(replace(db.target, table_prefix="ant_"), "monitor").close()
    assert {"video", "ant_video"} <= db.tables()


def test_a_master_inherits_those_columns_that_its_table_has(db):
    db.run(f"CREATE TABLE clips ({BASIC}, n INT)")
    common = {"table": "films", "url": "link", "columns": {"view_count": "n", "uploader": "author"}}
    tables = video_tables(video=common, master={"monitor": {"video": {"table": "clips"}}})
    catalogue = tables.check(db.target, "monitor")
    rows = catalogue.read(tables.of(db.target, "monitor").open, gated=False)
    catalogue.close()
    assert (rows.url.name, list(rows.targets)) == ("url", ["view_count"])
