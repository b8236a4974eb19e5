"""A master that was there first, with its own tables and its own callback interface."""

import pytest
from lxml import etree

from tests.support import wait_for
from tests.support.torrents import torrents
from tests.support.web import Site, reply
from tests.support.wsdl import NAMESPACE, rpc_wsdl

SETTINGS = """
table_prefix = "ant_"
callback_wsdl = "shop.wsdl"
callback_operation = "jobDone"
profiles = ["profiles.yaml"]
crawl_private = true

[video]
table = "clips"
id = "clip_id"
title = "clip_name"
url = "page_url"
columns = { duration_s = "seconds", uploader = "author", likes = "thumbs" }
"""
PROFILES = """
profiles:
  - name: tube
    url: /watch
    versions:
      - name: one
        fields:
          page_title: {css: h1, required: true}
          description: {css: p}
          duration_s: {css: time}
          uploader: {css: address}
          likes: {css: b, type: int}
"""
PAGES = {
    "/watch/1": "<h1>One</h1><p>Ours</p><time>1:05</time><address>Blender Studio</address><b>7</b>",
    "/watch/2": "<h1>Only a title</h1>",
    "/watch/3": "<h1>Three</h1><time>0:09</time><b>5,000,000,000</b>",
}
PARTS = {"SessionID": "xs:long", "Status": "xs:int", "Stored": "xs:int", "Retryable": "xs:int"}


@pytest.fixture(params=["postgresql", "mysql", "mssql"])
def db(request, database_servers):
    with database_servers(request.param).database() as database:
        yield database


def test_it_keeps_every_value_of_its_own(db, serve, cache, web, stack, tmp_path):
    site, receiver = stack.enter_context(Site(PAGES)), web(reply(200))
    db.run(
        "CREATE TABLE torrent (id INT PRIMARY KEY, name VARCHAR(20))",
        "INSERT INTO torrent VALUES (1, 'theirs')",
        "CREATE TABLE clips (clip_id INT PRIMARY KEY, clip_name VARCHAR(20), page_url VARCHAR(99), "
        "seconds INT, author VARCHAR(7), thumbs INT, description VARCHAR(20))",
        *(
            f"INSERT INTO clips VALUES ({n}, 'name', '{site.url}/watch/{n}', 1, 'mine', 2, 'kept')"
            for n in (1, 2, 3, 4)
        ),
    )
    before = db.rows("SELECT * FROM clips ORDER BY clip_id")
    (tmp_path / "infoant.toml").write_text(SETTINGS)
    (tmp_path / "profiles.yaml").write_text(PROFILES)
    (tmp_path / "shop.wsdl").write_text(rpc_wsdl(PARTS, operations=["jobDone", "ping"]))
    service = serve(workers=1)

    def run(hashes, **arguments):
        receiver.seen.clear()
        session_id = service.submit(hashes, callbackAddr=receiver.url, **db.arguments, **arguments)
        request = wait_for(lambda: receiver.seen)[0]
        assert request.headers["SOAPAction"] == f'"{NAMESPACE}#jobDone"'
        call = etree.fromstring(request.body).find(f"{{*}}Body/{{{NAMESPACE}}}jobDone")
        assert [part.tag for part in call] == list(PARTS)
        assert int(call[0].text) == session_id
        return [int(part.text) for part in call]

    session_id, *counts = run([], videoIds=[1, 2, 3, 2])
    assert counts == [-3, 2, 0]
    [refused] = service.soap.results(session_id, "failed")
    assert (refused.item, refused.outcome, "thumbs" in refused.reason) == (
        "3",
        "database_error",
        True,
    )
    assert service.soap.results(session_id, "retryable") == []
    assert db.tables() == {"torrent", "clips"}

    assert service.soap.checkDatabase(**db.arguments).message.endswith("is ready")
    assert run(cache.add(*torrents(30)))[1:] == [0, 30, 0]

    assert db.rows("SELECT count(*) FROM ant_torrent") == [(30,)]
    assert db.rows("SELECT * FROM torrent") == [(1, "theirs")]
    filled = (*before[0][:3], 65, "Blender", 7, "kept")
    assert db.rows("SELECT * FROM clips ORDER BY clip_id") == [filled, *before[1:]]
    assert {name for name in db.tables() if not name.startswith("ant_")} == {"torrent", "clips"}
    assert not service.events("service.error")
