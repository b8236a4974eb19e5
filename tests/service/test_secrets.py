"""Keys in addresses reach the server that they are for, and nowhere else."""

import pytest
import requests

from infoant.util.text import without_keys
from tests.support import wait_for
from tests.support.crawls import discover, links
from tests.support.torrents import torrent
from tests.support.web import Site, redirect, reply

PROFILES = """
profiles:
  - name: p
    url: /book
    record: true
    versions: [{name: v, fields: {get: {css: 'a::attr(href)'}}}]
"""


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("/a?id=1&passkey=hush&b=2", "/a?id=1&passkey=***&b=2"),
        ("/a?returnto=%2Frss%3Fpasskey%3Dhush&b=2", "/a?returnto=%2Frss%3Fpasskey%3D***&b=2"),
        ("/a?u=x%253Ftorrent_pass%253dhush", "/a?u=x%253Ftorrent_pass%253d***"),
        ("/a?sv=1&sig=hush", "/a?sv=1&sig=***"),
        (
            "/a?X-Amz-Credential=hush&X-Amz-Signature=hush",
            "/a?X-Amz-Credential=***&X-Amz-Signature=***",
        ),
        ("/a?page=2&q=100%25", "/a?page=2&q=100%25"),
    ],
)
def test_keys_are_masked(address, shown):
    assert without_keys(address) == without_keys(shown) == shown


def test_no_key_is_logged_shown_or_stored(serve, stack, tmp_path, receiver):
    (tmp_path / "profiles.yaml").write_text(PROFILES)
    service = serve(workers=1, crawl_private=True, profiles="profiles.yaml", log_level="DEBUG")
    gone = "/gone?returnto=%2Frss%3Fpasskey%3Dhush"
    pages = {
        "/?sig=hush": links("/book?passkey=hush", "/old?token=hush", gone),
        "/book?passkey=hush": links("/a.torrent?X-Amz-Signature=hush"),
        "/a.torrent?X-Amz-Signature=hush": reply(200, torrent().data),
        "/old?token=hush": redirect("/new"),
        "/new": "",
    }
    site = stack.enter_context(Site(pages))
    callback = discover(
        service, f"{site.url}/?sig=hush", callbackAddr=f"{receiver.url}/?token=hush"
    )
    assert [callback[each] for each in ("stored", "pages", "pagesFailed")] == [1, 3, 1]
    assert receiver.seen[0].path == "/?token=hush"

    wait_for(lambda: service.events("callback.delivered"))
    session_id = callback["sessionId"]
    shown = [callback, service.soap.status(session_id), service.soap.results(session_id)]
    shown += [service.log, requests.get(f"{service.base}/jobs/1?outcome=all", timeout=30).text]
    shown += [each.read_bytes() for each in tmp_path.glob("data/**/*.sqlite3*")]
    assert [number for number, each in enumerate(shown) if "hush" in str(each)] == []
    assert service.rows("SELECT url FROM page_record") == [{"url": f"{site.url}/book?passkey=***"}]
