"""What can be checked of SQL Server without one.

The catalogue's operations run on SQLite. Each statement is also run, with its values, on the real
pymssql dialect over a connection that only records what pymssql would send.
"""

import itertools
import os
import re
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from unittest import mock

import pymssql
import pytest
import sqlalchemy as sa
from pymssql import _mssql

from infoant.api.copying import Copy
from infoant.api.record_search import RecordSearch
from infoant.api.search import Search
from infoant.api.search_request import MAX_WORDS
from infoant.catalogue import lookup, tables
from infoant.catalogue.backfills import catch_up, restart_backfill
from infoant.catalogue.engines import DRIVERS, dialect_of
from infoant.catalogue.errors import describe, is_transient
from infoant.catalogue.layout import Layout
from infoant.catalogue.schema import migrations_for
from infoant.catalogue.script import migration_script
from infoant.catalogue.sql_server import SqlServerDialect
from infoant.catalogue.target import Target
from infoant.core.errors import DatabaseUnusable
from infoant.core.masking.records import RecordMask
from infoant.core.sql import bulk
from infoant.core.sql.migrations import LOCK_STATEMENTS, LOCK_WAIT_STATEMENTS
from infoant.jobs.work import EarlierJob, Item
from infoant.jobs.worker.answers import BATCH_SIZE
from infoant.profiles.extraction import Extraction
from infoant.search import finder, matching, postings
from infoant.search.query import Order
from infoant.sites.memory import Memory
from infoant.sites.records.backfills import LINKS
from infoant.sites.records.batch import Crawl
from infoant.sites.records.judging import Judge
from infoant.sites.records.pages import PageAway, PageRecords
from infoant.sites.records.reads import PAGES
from infoant.sites.records.survey import Survey
from infoant.sites.states import PageState, prune_states
from infoant.sites.visits import Visit, write_visits
from infoant.torrents.blocking import Blocking
from infoant.torrents.reclassify import Reclassifier
from infoant.torrents.releases import parse_waiting
from infoant.torrents.rules import load_rules
from infoant.torrents.storage import reads
from infoant.torrents.storage.blocks import list_blocks, page_of_blocks
from infoant.torrents.storage.demand import add_demand, try_demand
from infoant.torrents.storage.hits import take_over_hits
from infoant.torrents.storage.receipts import prune_receipts
from infoant.torrents.trackers.counts import Counts, count_public, due_torrents, write_counts
from infoant.videos.checks import check_videos
from infoant.videos.rights import UPDATABLE_COLUMNS
from infoant.videos.rows import VideoRows
from infoant.videos.table import FIELD_KINDS, add_columns_sql, video
from infoant.web.feeds.torznab_categories import sections_of
from tests.support import free_port, missing, program
from tests.support.catalogues import OWN_VIDEOS, found, new_store, pools, store, video_tables
from tests.support.fetching import new_job
from tests.support.torrents import hashes, torrent, v2_torrent

SERVER = Target("mssql", "db", "127.0.0.1", 1433, "sa", "secret")
SCRIPT_DOM = Path(sys.prefix, "share/Microsoft.SqlServer.TransactSql.ScriptDom.dll")


class Recorder:
    """A pymssql connection and cursor in one."""

    description, rowcount, lastrowid = None, 1, 1

    def __init__(self):
        self.sent = []

    def cursor(self):
        return self

    def execute(self, statement, values=()):
        self.sent.append(
            (_mssql.substitute_params(statement, values or _mssql.NoParams).decode(), len(values))
        )

    def executemany(self, statement, rows):
        for values in rows:
            self.execute(statement, values)

    def commit(self):
        pass

    rollback = close = commit


def as_on_sql_server(function):
    """Makes SQLite take the paths that SQL Server takes."""
    function = mock.patch.object(bulk, "DIALECTS_WITH_JSON", set())(function)
    function = mock.patch.dict(matching._POSITION, sqlite=matching._POSITION["mssql"])(function)
    return mock.patch.object(postings, "DIALECTS", {"sqlite"})(function)


def mirror_of(catalogue):
    """Repeats the catalogue's statements for SQL Server. Gives that engine, and its recorder."""
    recorder = Recorder()
    mirror = sa.create_engine(f"{DRIVERS['mssql']}://", creator=lambda: recorder, _initialize=False)
    mirror.dialect._setup_version_attributes()
    mirror.dialect.use_insertmanyvalues_wo_returning = True

    @sa.event.listens_for(catalogue.database.engine, "before_execute")
    def repeat(_connection, statement, rows, row, options):
        if statement is lookup.QUERIES["sqlite"]:
            statement = lookup.QUERIES["mssql"]
        paging = {key: options[key] for key in options.keys() & {"insertmanyvalues_page_size"}}
        with mirror.begin() as connection:
            connection.execute(statement, rows or row, execution_options=paging)

    return mirror, recorder


@pytest.fixture(scope="module")
@as_on_sql_server
def sent(tmp_path_factory):
    """Each statement of every operation at its largest batch, and its number of parameters."""
    folder = tmp_path_factory.mktemp("tsql")
    catalogue = video_tables(folder).check(Target("embedded", "mirrored"))
    catalogue.write(lambda db: db.exec_driver_sql("INSERT INTO video (id) VALUES (1)"))

    @sa.event.listens_for(catalogue.database.engine, "checkout")
    def add_function(connection, *_):
        connection.create_function("charindex", 2, lambda part, text: text.find(part) + 1)

    mirror, recorder = mirror_of(catalogue)

    hybrids = [
        v2_torrent(f"x {n}", [("[example.com]a.log", 1), ("b", 9)], hybrid=True)
        for n in range(BATCH_SIZE)
    ]
    awkward = torrent("it's 100% 🎬 %s ]", [(f"长 {n}'.jpg", 2**40) for n in range(3000)])
    store(catalogue, hybrids)
    store(catalogue, hybrids)
    store(catalogue, [awkward])
    new_store(catalogue).settle_known([each.item for each in found(hybrids)])
    (folder / "rules.yaml").write_text(
        "advertising: [{path: ^b$}]\nrefused_terms: [x 7]\n"
        "site_names: {prefixes: [], endings: [], doubtful_endings: [], brackets: [], keep: []}"
    )
    reclassifier = Reclassifier(load_rules(folder / "rules.yaml"), None)
    catch_up(catalogue, reclassifier.backfills)
    list(reclassifier.reclassify(catalogue))
    store(catalogue, [torrent("x.S01E02.720p.mkv"), torrent("x AKA y [z].mkv")])
    parse_waiting(catalogue)
    for order, most in itertools.product(Order, (0, 1000)):
        options = {"min_size": "1", "since": "2020-01-01", "category": "other", "limit": 1000}
        with mock.patch.multiple(finder, MOST_COUNTED=most, SHORT_SCAN=0, LONG_SCAN=0):
            Search.read('x "长" -y', order=order, **options).run(catalogue)
            Search.read("x OR jpg*", order=order).run(catalogue)
            search = Search.read("x", order=order, season="2020", episode="2", kind="series")
            filters = replace(search.filters, sections=sections_of({5000}), air_date=date.min)
            replace(search, filters=filters).run(catalogue)
    Search.read(" ".join(map(str, range(MAX_WORDS)))).run(catalogue)
    blocking = Blocking(catalogue, hashes(hybrids), ["it's"])
    blocking.look()
    blocking.enforce(None)
    blocking.lift()
    store(catalogue, [awkward])
    catalogue.write(partial(take_over_hits, earlier=[EarlierJob("x", True, {}, [0], None)]))
    for step in (
        list_blocks,
        partial(page_of_blocks, offset=9, limit=9),
        prune_receipts,
        reads.count_kinds,
        count_public,
        try_demand,
    ):
        catalogue.write(step)
    catalogue.read(lambda db: reads.read_torrent(db, awkward.hash))
    for title in ("page", "renamed page"):
        crawl, rows = (
            Crawl(title, tables.utc_now()),
            {str(n): f'{{"title": "{title}"}}' for n in range(5)},
        )
        pages = [PageRecords(f"http://x/{n}/", "p/v", {"": rows["0"]}) for n in range(BATCH_SIZE)]
        pages += [PageRecords("http://x/list", "p/v", rows, is_list=True), PageAway("http://x/1/")]
        visits = [Visit(each.url, "start", PageState(), each) for each in pages]
        visits.append(Visit("http://x/same", "start", confirms="0" * 64))
        catalogue.write(partial(write_visits, visits=visits, crawl=crawl, mask=RecordMask()))
        survey = Survey(catalogue, crawl, ["start"], threading.Event())
        Judge(catalogue, crawl, survey, threading.Event(), is_whole=True).run()
        survey.forget_empty_pages()
        assert survey.counts().total() + len(list(survey.unconfirmed_pages()))
    Memory(catalogue, new_job()).recall([Item(0, 0, "http://x/2/")])
    for name in (PAGES, LINKS):
        catalogue.write(partial(restart_backfill, name=name))
    catalogue.write(prune_states)
    list(RecordSearch(Search.read("-x", since="2020-01-01")).every_match(catalogue))
    with mock.patch.object(finder, "SHORT_SCAN", 0):
        RecordSearch(Search.read("page", since="2020-01-01")).run(catalogue)
    for _ in range(2):
        catalogue.write(lambda db: add_demand(db, {(date(2020, 1, 2), "NL", "movie"): 1}))
    due = catalogue.read(lambda db: due_torrents(db, tables.utc_now(), 1))
    catalogue.write(lambda db: write_counts(db, dict.fromkeys(due, Counts(1, 2))))
    store(other := pools(folder).check(Target("embedded", "other")), hybrids[:3])
    list(Copy(other, catalogue).run())
    list(Copy(catalogue, other).run())
    check_videos(catalogue, OWN_VIDEOS, migrate=False)
    videos = catalogue.read(OWN_VIDEOS.open)
    catalogue.read(lambda db: videos.read(db, range(BATCH_SIZE)))
    for details in (Extraction("p/v", {"upload_date": date(2020, 1, 2)}), None):
        catalogue.write(partial(videos.write, video_id=1, url="", details=details))
    with mirror.begin() as connection:
        connection.execute(
            UPDATABLE_COLUMNS["mssql"], dict.fromkeys(["table", "schema", "name"], "v")
        )

    ddl = []
    for layout in (Layout(), Layout("Ant_", "my-schema")):
        dialect = dialect_of(SERVER, layout)
        scripts = [migration_script(dialect, layout, each, [video]) for each in (None, "0004")]
        # The parser does not look into the text that EXEC is given.
        inner = re.findall(r"EXEC \(N'((?:[^']|'')*)'\)", scripts[0])
        assert len(inner) > len(migrations_for(layout).statements(dialect))
        ddl += [*scripts, *(each.replace("''", "'") for each in inner)]
    ddl += LOCK_WAIT_STATEMENTS["mssql"]
    ddl += add_columns_sql(dialect, lookup.FoundTable("dbo", "Video", 1, True), list(FIELD_KINDS))
    return [*recorder.sent, (LOCK_STATEMENTS["mssql"], 0), ("\nGO\n".join(ddl), 0)]


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    mcs, mono = program("mcs", "mono-devel"), program("mono", "mono-devel")
    if not SCRIPT_DOM.exists():
        missing("ScriptDom is not installed; run `make scriptdom`")
    parser = tmp_path_factory.mktemp("scriptdom") / "parse.exe"
    source = Path(__file__).with_name("ParseTsql.cs")
    subprocess.run(
        [mcs, f"-r:{SCRIPT_DOM}", "-r:Facades/netstandard.dll", f"-out:{parser}", source],
        check=True,
    )

    def parse(statements):
        options = {"env": os.environ | {"MONO_PATH": str(SCRIPT_DOM.parent)}, "text": True}
        return subprocess.check_output(
            [mono, parser], input="\0".join(statements), **options
        ).splitlines()

    return parse


def test_microsofts_parser_takes_every_statement_and_migration(sent, parse):
    statements = list(dict.fromkeys(statement for statement, _ in sent))
    *verdicts, control = parse([*statements, "SELECT id FROM torrent WHERE private IS 1 LIMIT 5"])
    assert control.startswith("error")
    for statement, verdict in zip(statements, verdicts, strict=True):
        assert verdict.startswith("ok"), statement[:500]
    assert max(int(each.split()[1]) for each in verdicts) == 600  # rows in a VALUES list


def test_every_table_is_read_and_written_in_that_check(sent):
    text = "\n".join(statement[:300] for statement, _ in sent)
    for name in tables.metadata.tables:
        assert f"INSERT INTO {name} " in text
        assert f"FROM {name} " in text


def test_batches_stay_under_the_parameter_limit(sent):
    assert BATCH_SIZE <= max(count for _, count in sent) < 2100


def test_text_is_sent_and_stored_as_unicode(sent):
    assert any("N'it''s 100% 🎬 %s ]'" in statement for statement, _ in sent)
    catalogue_ddl = sent[-1][0].replace("version_num VARCHAR", "")
    assert " VARCHAR" not in catalogue_ddl
    assert "TEXT" not in catalogue_ddl


@pytest.mark.parametrize("name", ["a\\\nb", "a\\\r\nb", "a\\\\\n\n", "a\\\rb\\", "\\\n\\\n"])
def test_a_backslash_before_a_line_break_outlasts_t_sqls_line_continuation(name):
    cursor = mock.Mock()
    dialect = SqlServerDialect()
    dialect.do_execute(cursor, "SELECT %(name)s", {"name": name, "size": 1})
    dialect.do_executemany(cursor, "SELECT %(name)s", [{"name": name, "size": 1}])
    for sent in (cursor.execute.call_args.args[1], *cursor.executemany.call_args.args[1]):
        assert (re.sub(r"\\\r?\n", "", sent["name"]), sent["size"]) == (name, 1)


@as_on_sql_server
def test_three_thousand_torrents_take_few_statements(tmp_path):
    catalogue = pools(tmp_path).check(Target("embedded", "counted"))
    _, recorder = mirror_of(catalogue)
    for batch in range(30):
        names = [f"Open Film {batch} {n} 2019 1080p BluRay x264-GRP" for n in range(100)]
        extras = [f"Extras/{word} of the film {batch}.mkv" for word in ("making", "art", "music")]
        files = [(path, 2**30) for path in ("film.mkv", "subs/english.srt", *extras)]
        store(catalogue, [torrent(name, files) for name in names])
    words = catalogue.read(lambda db: db.scalar(sa.text("SELECT count(*) FROM infoant_word")))
    assert words > 75_000
    assert len(recorder.sent) < 1000


def test_the_printed_ddl_has_the_types_that_migrations_make():
    script = migration_script(dialect_of(SERVER, Layout()), Layout(), None, [video])
    assert all(f"{name} DATE " in script for name in ("day", "air_date", "upload_date"))
    assert not re.search(r"DATETIME\b", script)


def test_an_id_in_a_text_column_is_not_sent_as_unicode():
    key, url = sa.column("id", sa.String(9)), sa.column("url")
    rows = VideoRows(sa.table("clips", key, url), key, url, None, {}, is_ours=False)
    connection = mock.MagicMock(dialect=dialect_of(SERVER, Layout()))
    rows.read(connection, [1, -2])
    [query] = connection.execute.call_args.args
    assert str(query.compile(dialect=connection.dialect)).endswith("clips.id IN ('1', '-2')")


def test_keys_stay_under_900_bytes():
    for table in tables.metadata.tables.values():
        for key in (table.primary_key, *table.indexes):
            assert sum(2 * getattr(column.type, "length", 4) for column in key.columns) <= 900


@pytest.mark.parametrize(
    ("dbip", "dbport", "where"),
    [
        ("127.0.0.1", 0, {"server": "127.0.0.1", "port": "1433"}),
        ("localhost\\SQLEXPRESS", 0, {"server": "localhost\\SQLEXPRESS"}),
        (".\\SQLEXPRESS", 1500, {"server": "localhost", "port": "1500"}),
    ],
)
def test_instances_and_domain_logins_reach_the_driver(dbip, dbport, where):
    target = Target.from_request(dbip, dbport, "db", "CORP\\me", "p@/%", "", default_type="mssql")
    with (
        mock.patch("pymssql.connect", side_effect=OSError) as connect,
        pytest.raises(DatabaseUnusable),
    ):
        pools().check(target)
    login = {"user": "CORP\\me", "password": "p@/%", "database": "db"}
    assert connect.call_args.kwargs.items() >= (where | login).items()
    assert ("port" in connect.call_args.kwargs) == ("port" in where)


@pytest.mark.parametrize(("number", "transient"), [(1205, True), (20047, True), (229, False)])
def test_deadlocks_and_dead_connections_are_transient_errors(number, transient):
    error = sa.exc.OperationalError(
        "UPDATE", None, pymssql.OperationalError(number, b"the cause\n")
    )
    assert (is_transient(error, "mssql"), describe(error)) == (transient, "the cause")


@pytest.mark.parametrize("kind", ["mssql", "postgresql", "mysql"])
def test_a_closed_port_gives_minus_two_with_the_cause(service, kind):
    check = service.soap.checkDatabase("127.0.0.1", free_port(), "db", "sa", "secret", kind)
    assert check.status == -2
    assert "refused" in check.message.lower()


def test_a_silent_host_gives_minus_two_within_ten_seconds_and_holds_up_no_one(service):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor(6) as pool:
        where = {"dbip": "127.0.0.1", "dbport": silent.getsockname()[1], "dbuser": "sa"}
        requests = [
            service.request(["x"], **where, dbType=kind)
            for kind in ["mssql", "postgresql", "mysql"] * 2
        ]
        run, began = service.soap.run, time.monotonic()
        answers = [pool.submit(run, **each) for each in requests]
        time.sleep(0.5)
        assert service.crawl(["x"])["status"] == -2
        assert not any(each.done() for each in answers)
        assert [each.result() for each in answers] == [-2] * 6
        assert time.monotonic() - began < 10
