import gzip
import json
import time
from contextlib import closing, nullcontext

import pytest

from infoant.core.errors import InfoantError
from infoant.core.settings import Settings
from infoant.net.fetcher import OwnRequests
from infoant.server.paths import Paths
from infoant.server.resources import fetch_loop, own_fetcher
from infoant.watches.logs.addresses import AddressLogs, address_at
from infoant.watches.logs.protocol import batches
from tests.support.web import Site, reply

A, B, C = (letter * 40 for letter in "abc")
DAY = 86_400


@pytest.fixture
def site(stack):
    return stack.enter_context(Site())


@pytest.fixture
def read(stack, tmp_path, site):
    settings, state = Settings(host_rate=0), {}
    loop = stack.enter_context(closing(fetch_loop(settings, Paths.within(tmp_path))))

    def read(path):
        fetcher, seen = own_fetcher(settings, loop, site.url), []
        log = AddressLogs(site.url + path, dict(state), print, fetcher, OwnRequests())
        for sightings, after in batches(log, 1):
            seen += [each.infohash for each in sightings]
            state.update(json.loads(json.dumps(after)))
        return seen

    return read


def tagged(text, tag):
    def answer(handler):
        is_same = handler.headers["If-None-Match"] == tag
        handler.reply(304 if is_same else 200, b"" if is_same else text.encode(), {"ETag": tag})

    return answer


def test_an_address_is_asked_conditionally_and_read_from_where_it_was_left(site, read):
    site.pages["/log"] = tagged(f"{A}\n", '"1"')
    assert (read("/log"), read("/log")) == ([A], [])
    assert [each.headers["If-None-Match"] for each in site.seen] == [None, '"1"']
    site.pages["/log"] = reply(200, gzip.compress(f"{A}\n{B}".encode()))
    assert (read("/log"), read("/log")) == ([B], [])
    site.pages["/log"] = tagged(f"{C}\n", '"3"')
    assert read("/log") == [C]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (reply(404), "HTTP 404"),
        ("<h1>Back soon</h1>\n", "a web page"),
        (tagged("Down for maintenance\n", '"0"'), "text with no hash"),
        (tagged("Down for maintenance", '"0"'), "text with no hash"),
        (tagged("", '"0"'), None),
    ],
)
def test_a_fault_is_named_and_loses_no_place(site, read, fault, cause):
    site.pages["/log"] = tagged(f"{A}\n", '"1"')
    read("/log")
    site.pages["/log"] = fault
    with pytest.raises(InfoantError, match=cause) if cause else nullcontext():
        read("/log")
    site.pages["/log"] = tagged(f"{A}\n{B}\n", '"2"')
    assert read("/log") == [B]


def test_days_that_were_missed_are_made_up_and_yesterday_is_asked_again(site, read, monkeypatch):
    today, path = time.time(), "/sync/%Y%m%d.txt"
    days = [address_at(path, today + n * DAY) for n in range(4)]
    with pytest.raises(InfoantError, match="is not there yet"):
        read(path)
    site.pages |= {days[0]: tagged(f"{A}\n", "a"), days[2]: tagged(f"{B}\n", "b")}
    monkeypatch.setattr(time, "time", lambda: today + 3 * DAY)
    assert read(path) == [A, B]
    site.pages[days[2]] = tagged(f"{B}\n{C}\n", "c")
    assert read(path) == [C]
    assert site.paths == [days[0], *days, *days[2:]]


def test_an_escape_is_not_taken_for_a_date():
    assert address_at("http://x/%d0%9f%20.txt", 0) == "http://x/%d0%9f%20.txt"
    assert address_at("http://x/a%20b/%Y-%m-%dT%H", 3600) == "http://x/a%20b/1970-01-01T01"
