"""The real pymssql, against a mock of SQL Server's protocol."""

import re
import socket
from collections import Counter
from dataclasses import replace

import pytest
import sqlalchemy as sa

from infoant.catalogue import tables
from infoant.catalogue.errors import WriteRefused
from infoant.catalogue.target import Target
from infoant.core.errors import BadParameter, DatabaseUnusable
from infoant.core.timers import timers
from infoant.soap.client import database_arguments
from infoant.torrents.storage.copying import TorrentCopy
from tests.support.catalogues import pools, store
from tests.support.tds import Error, TdsServer
from tests.support.torrents import torrents


@pytest.fixture
def server(stack):
    return stack.enter_context(TdsServer())


def write(catalogue):
    return catalogue.write(lambda db: db.exec_driver_sql("UPDATE mine SET x = 1").rowcount)


@pytest.mark.parametrize("number", [596, 6005, 40197])
def test_a_write_outlives_a_connection_that_dies(server, number):
    catalogue = pools().check(server.target)
    server.once["UPDATE mine"] = Error(number, hangs_up=True)
    assert write(catalogue) == 1
    assert server.logins == 2


def test_a_rollback_on_a_dead_connection_is_a_database_error(server):
    catalogue = pools().check(server.target)
    server.once |= {"UPDATE mine": Error(1205, hangs_up=True)}
    assert write(catalogue) == 1


def test_run_answers_minus_two_when_the_connection_dies(server, service):
    server.once["INSERT INTO infoant_receipt"] = Error(6005, hangs_up=True)
    assert service.soap.run(**service.request(["x"], **database_arguments(server.target))) == -2


@pytest.mark.parametrize(
    "number", [9002, 3906, 10928, 10929, 49918, 49919, 49920, 40143, 40540, 4221, 1205]
)
def test_transient_errors_are_retried(server, number):
    catalogue = pools().check(server.target)
    server.once["UPDATE mine"] = Error(number)
    assert write(catalogue) == 1


def test_other_errors_are_not(server):
    catalogue = pools().check(server.target)
    server.once["UPDATE mine"] = Error(229)
    with pytest.raises(WriteRefused, match="error 229"):
        write(catalogue)


def test_an_error_has_only_the_servers_words(server):
    catalogue = pools().check(server.target)
    server.once["UPDATE mine"] = Error(229)
    with pytest.raises(WriteRefused, match=r"^error 229$"):
        write(catalogue)


def test_start_up_asks_nothing_that_babelfish_lacks(server):
    catalogue = pools().check(server.target)
    assert catalogue.database.engine.dialect.server_version_info == (15, 0, 2000, 5)
    assert not re.search("@@version|system_views|fn_listextended", "".join(server.batches))


def test_a_transaction_that_the_server_has_rolled_back_is_begun_anew(server):
    catalogue = pools().check(server.target)
    server.once |= {"UPDATE mine": Error(229), "ROLLBACK": Error(3903)}
    with pytest.raises(WriteRefused, match="error 229"):
        write(catalogue)
    failed_at = server.batches.index("UPDATE mine SET x = 1")
    assert server.batches[failed_at + 1 : failed_at + 3] == ["ROLLBACK TRAN", "BEGIN TRAN"]
    assert (write(catalogue), server.logins) == (1, 1)


def test_the_server_says_whether_a_schema_exists_in_another_letter_case(server):
    catalogue = pools().check(server.target)
    assert catalogue.read(lambda db: sa.inspect(db).has_schema("Crawl"))
    assert "SELECT SCHEMA_ID(N'Crawl')" in server.batches


def test_a_copy_without_the_right_to_alter_takes_new_ids(server, tmp_path):
    source = pools(tmp_path).check(Target("embedded", "source"))
    store(source, torrents(1))
    target = pools().check(server.target)
    server.once["IDENTITY_INSERT"] = Error(1088)
    notes = []
    copy = TorrentCopy(source, target, Counter(), notes)
    copy._reserve_ids()
    assert "new ids" in notes[0]
    server.answers = {"FROM torrent": [("other", 7)]} | server.answers
    server.batches.clear()
    rows = source.read(lambda db: db.execute(sa.select(tables.torrent)).all())
    target.write(lambda db: copy._insert(db, rows))
    assert "INSERT INTO torrent (infohash" in "".join(server.batches)
    assert "IDENTITY_INSERT" not in "".join(server.batches)


def test_a_refused_password_is_tried_twice(server, monkeypatch):
    monkeypatch.setattr(timers, "login_pause", 0.5)
    catalogues = pools()
    catalogue = catalogues.get(server.target)
    server.login_error = Error(18456, hangs_up=True)
    for _ in range(3):
        with pytest.raises(DatabaseUnusable, match="error 18456"):
            write(catalogue)
    assert server.logins == 2
    server.login_error = None
    assert write(catalogues.check(server.target)) == 1


def test_nothing_is_made_in_another_database_than_was_named(server):
    server.answers["DB_NAME"] = [("master",)]
    with pytest.raises(DatabaseUnusable, match="opened the database master"):
        pools().check(server.target)
    assert "DB_NAME" in server.batches[-1]


@pytest.mark.parametrize("name", ["dbname", "dbuser", "dbpw"])
def test_what_the_driver_would_drop_is_refused(name):
    login = {"dbip": "h", "dbport": 0, "dbname": "d", "dbuser": "u", "dbpw": "p", "db_type": ""}
    assert Target.from_request(**login | {name: "长" * 42 + "ab"}, default_type="mssql")
    with pytest.raises(BadParameter, match=f"^{name}: is over 128 bytes"):
        Target.from_request(**login | {name: "长" * 43}, default_type="mssql")


def test_each_connection_turns_nocount_off(server):
    pools().check(server.target)
    assert "SET NOCOUNT OFF" in server.batches[:4]


def test_an_ipv6_address_connects(stack):
    try:
        server = stack.enter_context(TdsServer("::1"))
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    assert write(pools().check(server.target)) == 1


def test_a_login_that_is_hung_up_on_names_old_tls(server):
    server.RequestHandlerClass = lambda request, *_: request.recv(4096)
    with pytest.raises(DatabaseUnusable, match=r"Unexpected EOF.*TLS 1\.0.*FREETDSCONF"):
        pools().check(server.target)


def test_an_instance_that_is_not_found_names_the_browser(server, monkeypatch):
    monkeypatch.setattr(timers, "database_check", 1)
    with socket.socket(type=socket.SOCK_DGRAM) as silent_browser:
        silent_browser.bind(("127.0.14.34", 1434))
        with pytest.raises(DatabaseUnusable, match="SQL Server Browser"):
            pools().check(replace(server.target, host="127.0.14.34\\SQLEXPRESS", port=0))


@pytest.mark.parametrize(
    "options",
    [
        "mssql.tds_version=9",
        "mssql.encryption=maybe",
        "mssql.nonsense=1",
        "mysql.charset=klingon",
        "mysql.ssl_ca=/absent.pem",
        "mysql.connect_timeout=0",
    ],
)
def test_a_bad_driver_option_is_named(server, options):
    target = replace(server.target, type=options.partition(".")[0])
    with pytest.raises(DatabaseUnusable, match="INFOANT_DB_OPTIONS"):
        pools(db_options=options).check(target)
