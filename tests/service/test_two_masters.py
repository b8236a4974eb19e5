"""Two masters on one service, each with its own tables, callback and profiles."""

import json
import threading

import pytest
from lxml import etree
from zeep.exceptions import Fault

from tests.support import wait_for
from tests.support.databases import new_name
from tests.support.torrents import torrents
from tests.support.web import Site, redirect, reply, typed
from tests.support.wsdl import rpc_wsdl

SETTINGS = """
tokens = "shop:one, monitor:two"
crawl_private = true
profiles = ["common.yaml"]

[video]
table = "films"
url = "link"
columns = { page_title = "heading", view_count = "views" }

[master.monitor]
table_prefix = "ant_"
profiles = ["monitor.yaml"]
callback_wsdl = "monitor.wsdl"
callback_operation = "JobDone"
callback_fields = { in0 = "sessionId", in1 = "status", in2 = "message" }

[master.monitor.video]
table = "clips"
columns = { page_title = "name", view_count = "plays", gone_at = "removed" }
"""
COMMON = """
profiles:
  - name: common
    url: /watch
    versions:
      - {name: only, fields: {page_title: {css: title, required: true}, view_count: {css: b}}}
"""
MONITOR = """
profiles:
  - name: tube
    url: /watch
    headers: {Cookie: member=monitor}
    versions:
      - {name: new, fields: {page_title: {css: h2, required: true}, view_count: {css: u}}}
      - {name: old, fields: {page_title: {css: h1, required: true}, view_count: {css: b}}}
"""
OLD_PAGE = "<title>Title</title><h1>Old heading</h1><b>1</b>"
NEW_PAGE = "<title>Title</title><h2>New heading</h2><u>2</u>"


class Masters:
    def __init__(self, service, db, site, monitors_receiver):
        self.service, self.db, self.site, self.receiver = service, db, site, monitors_receiver
        self.shop, self.monitor = (
            service.client(("shop", "one")),
            service.client(("monitor", "two")),
        )

    def request(self, hashes=(), db=None, **options):
        return self.service.request(hashes, **(db or self.db).arguments | options)

    def monitors_callback(self, session_id):
        def find():
            calls = (
                etree.fromstring(each.body).find("{*}Body/{*}JobDone")
                for each in self.receiver.seen
            )
            return [call for call in calls if int(call.findtext("in0")) == session_id]

        call = wait_for(find, 60)[0]
        return int(call.findtext("in1")), call.findtext("in2")

    def run_both(self, hashes=(), **options):
        """Sends one job, with one session id, as both. Gives each one's status and message."""
        request = self.request(hashes, **options)
        assert self.monitor.run(**request | {"callbackAddr": self.receiver.url}) == 0
        assert self.shop.run(**request) == 0
        shops = self.service.receiver.wait(request["sessionId"])
        return (shops["status"], shops["message"]), self.monitors_callback(request["sessionId"])

    def rotate(self, user, password):
        self.db.run(
            f"ALTER USER {user} PASSWORD '{password}'",
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{user}'",
        )
        return self.db.as_user(user, password)


@pytest.fixture
def start(serve, database_servers, stack, web, tmp_path):
    def start(**settings):
        db = stack.enter_context(database_servers("postgresql").database())
        site = stack.enter_context(Site({"/watch/1": OLD_PAGE, "/": OLD_PAGE.replace("1", "9")}))
        db.run(
            "CREATE TABLE films (id INT, link TEXT, heading TEXT, views INT)",
            "CREATE TABLE clips (id INT, url TEXT, name TEXT, plays INT, removed TIMESTAMP)",
            *(
                f"INSERT INTO {table} VALUES (1, '{site.url}/watch/1')"
                for table in ("films", "clips")
            ),
        )
        parts = {"in0": "xs:long", "in1": "xs:int", "in2": "xs:string"}
        (tmp_path / "monitor.wsdl").write_text(rpc_wsdl(parts, operations=["JobDone", "Ping"]))
        (tmp_path / "infoant.toml").write_text(SETTINGS)
        (tmp_path / "common.yaml").write_text(COMMON)
        (tmp_path / "monitor.yaml").write_text(MONITOR)
        return Masters(serve(workers=1, **settings), db, site, web(reply(200)))

    return start


@pytest.mark.both_modes
def test_through_a_redesign_a_removal_and_a_new_password(start, cache):
    masters = start()
    db, site = masters.db, masters.site

    def rows():
        return db.rows("SELECT heading, views, name, plays, removed IS NOT NULL FROM films, clips")

    assert masters.run_both(videoId=1) == ((0, "1 item: 1 stored"),) * 2
    assert rows() == [("Title", 1, "Old heading", 1, False)]
    assert {each.headers["Cookie"] for each in site.seen} == {"member=monitor", None}

    site.pages["/watch/1"] = NEW_PAGE
    shops, monitors = masters.run_both(videoId=1)
    assert (shops[0], "view_count: no match in common/only" in shops[1]) == (0, True)
    assert monitors == (0, "1 item: 1 stored")
    assert rows() == [("Title", 1, "New heading", 2, False)]

    site.pages["/watch/1"] = redirect("/")
    assert [status for status, _ in masters.run_both(videoId=1)] == [-1, -1]
    assert rows() == [("Title", 1, "New heading", 2, True)]

    # The monitor's prefixed catalogue is made first, and must not be taken for the shop's.
    assert masters.run_both(cache.add(*torrents(3))) == ((0, "3 items: 3 stored"),) * 2
    assert (
        db.rows("SELECT a.hits, b.hits FROM torrent a JOIN ant_torrent b USING (infohash)")
        == [(1, 1)] * 3
    )

    user, rotated = new_name(), threading.Event()
    db.run(f"CREATE USER {user} PASSWORD 'old'", f"GRANT SELECT, UPDATE ON clips TO {user}")
    site.pages["/watch/1"] = lambda handler: (
        rotated.wait(60) and typed("text/html", OLD_PAGE)(handler)
    )
    site.seen.clear()
    request = masters.request(
        db=db.as_user(user, "old"), videoId=1, callbackAddr=masters.receiver.url
    )
    assert masters.monitor.run(**request) == 0
    wait_for(lambda: site.seen)
    login = masters.rotate(user, "new")
    rotated.set()
    wait_for(lambda: masters.service.events("store.retry", request["sessionId"]))
    assert masters.monitor.run(**request | {"dbpw": "wrong"}) == -2
    with pytest.raises(Fault, match="a different request"):
        masters.monitor.run(**request | {"dbpw": "new", "videoId": 2})
    assert masters.monitor.run(**request | {"dbpw": "new"}) == 0
    assert masters.monitors_callback(request["sessionId"]) == (0, "1 item: 1 stored")
    assert rows() == [("Title", 1, "Old heading", 1, False)]
    assert len(masters.monitor.jobs()) == 5

    check = masters.monitor.checkDatabase(**login.arguments)
    assert (check.status, check.cause) == (0, "catalogue")
    assert "is ready for videoId, but not for torrents" in check.message
    assert not masters.service.events("service.error")


def test_a_job_outlasts_a_refused_password_and_its_misses_get_the_new_one(start, cache):
    masters, user = start(retry_misses="1s," * 60, timers={"login_pause": 0.2}), new_name()
    masters.db.run(f"CREATE USER {user} SUPERUSER PASSWORD 'old'")
    old, (late, slow), rotated = masters.db.as_user(user, "old"), torrents(2), threading.Event()
    options = {"db": old, "callbackAddr": masters.receiver.url, "keepTrying": True}
    missed = masters.request([late.hash], **options)
    assert masters.monitor.run(**missed) == 0
    assert masters.monitors_callback(missed["sessionId"])[0] == -1

    cache.script[slow.hash].append(
        lambda handler: rotated.wait(60) and handler.reply(200, slow.data)
    )
    request = masters.request(cache.add(slow), **options)
    assert masters.monitor.run(**request) == 0
    wait_for(lambda: cache.asked(slow.hash))
    masters.rotate(user, "new")
    rotated.set()
    wait_for(lambda: masters.service.events("db.connect_failed", request["sessionId"]))
    cache.add(late)
    assert masters.monitor.run(**request | {"dbpw": "new"}) == 0
    assert masters.monitors_callback(request["sessionId"]) == (0, "1 item: 1 stored")
    wait_for(lambda: masters.db.rows("SELECT hits FROM ant_torrent") == [(1,), (1,)])
    assert "torrent" not in masters.db.tables()


def test_commands_take_a_masters_settings(start, cache):
    masters = start()
    command, db = masters.service.command, ["--db", masters.db.option]
    assert command("crawl", *cache.add(*torrents(1)), *db, "--master", "monitor").returncode == 0
    assert len(json.loads(command("search", "--master=monitor", *db, "--json").stdout)) == 1
    assert (
        "CREATE TABLE ant_torrent " in command("migrate", "--sql", *db, "--master=monitor").stdout
    )
    assert "1 stored" in command("crawl", *cache.add(*torrents(1)), *db).stdout
    tried = command("profile", "test", f"{masters.site.url}/watch/1", "--master=monitor")
    assert "tube/old: matches" in tried.stdout
    assert "no [master.shop]" in command("search", *db, "--master=shop").stderr


@pytest.mark.parametrize("mode", ["cluster"])
def test_a_node_without_a_masters_settings_writes_nothing_for_it(start):
    masters = start()
    masters.service.nodes[0].kill()
    masters.service.add_nodes("unaware", master="{}")
    request = masters.request(videoId=1, callbackAddr=masters.receiver.url)
    assert masters.monitor.run(**request) == 0
    status, message = masters.monitors_callback(request["sessionId"])
    assert (status, "under [master.monitor]" in message) == (-3, True)
    assert masters.db.rows("SELECT heading, name FROM films, clips") == [(None, None)]
