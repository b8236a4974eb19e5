"""With tokens, masters are kept apart, and only operators may block."""

import pytest
import requests
from zeep.exceptions import Fault

from tests.support.console import Visitor
from tests.support.service import infoant
from tests.support.torrents import torrent

TOKENS = "ann:a,bob:b,ops:o"


def client(service, name):
    return service.client((name, name[0]))


def may_use(service, name, dbname):
    """It checks that all operations agree."""
    master, database = client(service, name), ("", 0, dbname, "", "")
    if master.run(**service.request(["x"], dbname=dbname)) == 0:
        assert master.checkDatabase(*database).status == 0
        master.search(*database, "")
        return True
    assert (
        f'catalogues = ["{dbname}"] under [master.{name}]'
        in master.checkDatabase(*database).message
    )
    crawl = service.request([], dbname=dbname, startUrls=["http://x/"], maxDepth=0, maxPages=1)
    del crawl["infohashes"]
    assert master.discover(**crawl) == -2
    with pytest.raises(Fault, match="belongs to another master"):
        master.search(*database, "")
    return False


def test_an_embedded_catalogue_belongs_to_the_master_that_made_it(serve, tmp_path):
    (tmp_path / "infoant.toml").write_text(
        '[master.bob]\ncatalogues = ["lent", "promised"]\n'
        '[[watch]]\nname = "w"\nhashes = "*.none"\ndb = "watched"\n'
    )
    infoant(tmp_path, "migrate", "--db", "lent")
    infoant(tmp_path, "migrate", "--db", "made-by-command")
    service = serve(tokens=TOKENS, operators="ops")
    with pytest.raises(Fault, match="no catalogue"):
        client(service, "bob").search("", 0, "new", "", "", "")  # which claims nothing
    expected = {
        "new": ["ann", "ops"],
        "catalogue": ["ann", "bob", "ops"],
        "lent": ["bob", "ops"],
        "promised": ["bob", "ops"],
        "made-by-command": ["ops"],
        "watched": ["ops"],
    }
    for dbname, users in expected.items():
        assert [name for name in ("ann", "bob", "ops") if may_use(service, name, dbname)] == users


def test_only_an_operator_blocks_or_lifts(serve, cache):
    service, [infohash] = serve(tokens=TOKENS, workers=1), cache.add(torrent("film.mkv"))
    request = service.request([infohash])
    client(service, "ann").run(**request)
    service.receiver.wait(request["sessionId"])
    service.command("block", "--keyword", "spam", "--yes")
    bob = Visitor(service, ("bob", "b"))
    for path in ("/blocks", f"/torrents/{infohash}"):
        page = bob.get(path)
        assert "set INFOANT_OPERATORS" in page.words
        posts = [form.action for form in page.tree.forms if form.method == "POST"]
        assert [action for action in posts if "block" in action] == []
    token = bob.get("/submit").tree.xpath("//input[@name='token']/@value")[0]
    form = {
        "token": token,
        "keyword": "mkv",
        "confirmed": "yes",
        "kind": "keyword",
        "value": "spam",
    }
    for path in ("/blocks", "/blocks/lift", f"/torrents/{infohash}/block"):
        reply = requests.post(service.base + path, form, auth=bob.auth)
        assert (reply.status_code, "set INFOANT_OPERATORS" in reply.text) == (403, True)
    assert len(service.rows("SELECT 1 FROM torrent UNION ALL SELECT 1 FROM infoant_block")) == 2


@pytest.mark.parametrize("settings", [{"tokens": "ops:o"}, {"tokens": TOKENS, "operators": "ops"}])
def test_an_operator_keeps_what_was_there_before_tokens(serve, settings):
    service = serve(workers=1)
    session_id = service.crawl(["x"], dbname="old")["sessionId"]
    service.kill()
    service.settings |= settings
    service.start()
    assert client(service, "ops").status(session_id).status == -2
    operator = Visitor(service, ("ops", "o"))
    assert operator.job(session_id).ok
    assert may_use(service, "ops", "old")
    assert (
        "Blocked “spam”" in operator.send(operator.get("/blocks"), "/blocks", keyword="spam").words
    )
    if "operators" in settings:
        assert not client(service, "ann").jobs()
        assert not may_use(service, "ann", "old")


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"masters": "0.0.0.0/0", "token": "a:b"}, "INFOANT_TOKEN is only what the commands send"),
        ({"masters": "127.0.0.1,::/0"}, "INFOANT_MASTERS: lets anyone in"),
        ({"masters": "0.0.0.0/1,128.0.0.0/1"}, "INFOANT_MASTERS: lets anyone in"),
        ({"trusted_proxies": "0.0.0.0/0"}, "INFOANT_TRUSTED_PROXIES: lets anyone in"),
        ({"master": '{"anne": {}}', "tokens": TOKENS}, "[master.anne]: is not a name"),
        ({"master": "10.0.0.0/8"}, "the addresses that may call go in INFOANT_MASTERS"),
    ],
)
def test_settings_that_let_anyone_in_stop_the_service(tmp_path, settings, problem):
    result = infoant(tmp_path, "serve", "--bind", "127.0.0.1:0", **settings)
    assert (result.returncode, problem in result.stderr) == (2, True)
