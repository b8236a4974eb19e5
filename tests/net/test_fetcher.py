import base64
import contextlib
import gzip
import time
import zlib

import brotli
import pytest

from infoant.net import loop
from infoant.net.errors import Cancelled, Miss, TransientError
from infoant.net.guards import Guard
from tests.support import wait_for
from tests.support.fetching import new_job
from tests.support.web import Site, endless, hang, raw, redirect, reply

TEXT = b"<p>some text</p>" * 500


@pytest.fixture
def get(client):
    return client().get


def test_one_connection_serves_many_requests_and_is_closed_when_idle(get, web, monkeypatch):
    server = Site({"/": "body", "/empty": reply(204)})
    with server:
        for path in ("/", "/missing", "/empty") * 2:
            with pytest.raises(Miss) if path != "/" else contextlib.nullcontext():
                get(server.url + path)
        monkeypatch.setattr(loop, "_IDLE_SECONDS", 0.1)
        get(server.url)
        assert len({each.client for each in server.seen}) == 1
        assert server.seen[0].headers["User-Agent"].startswith("infoant/")
        time.sleep(0.5)
        get(server.url)
        assert len({each.client for each in server.seen}) == 2


def test_a_request_ends_when_its_job_stops(client, web):
    server, fetching = web(hang), client(connections=1)
    answers = [fetching.start(server.url)[0] for _ in range(3)]
    wait_for(lambda: server.seen)
    fetching.job.stopped.set()
    assert [type(each.exception(10)) for each in answers] == [Cancelled] * 3
    assert len(server.seen) == 1


def test_an_endless_body_is_read_only_past_the_limit(get, web):
    with pytest.raises(Miss, match="larger than 1 MiB"):
        get(web(endless).url)


@pytest.mark.parametrize(
    ("rest", "headers"),
    [
        (b"Content-Length: 5\r\nContent-Length: 5, 5\r\n\r\nhello, and more", {}),
        (b"Transfer-Encoding: Chunked\r\n\r\n2\r\nhe\r\n3;x\r\nllo\r\n0\r\n\r\n", {}),
        (b"Content-Type: a;\r\n\tcharset=b\r\n\r\nhello", {"content-type": "a; charset=b"}),
        (b"Content-Type: a\r\ncontent-type: a; b\r\n\r\nhello", {"content-type": "a; b"}),
        (b"Server: bare line feeds\n\nhello", {"content-length": None}),
        (
            "Location: /国内 \r\n\r\nhello".encode(),
            {"location": "/国内".encode().decode("latin-1")},
        ),
    ],
)
def test_odd_replies_are_read(get, web, rest, headers):
    server = web(raw(b"HTTP/1.1 103 Early\r\nRetry-After: 1\r\n\r\nHTTP/1.1 200 OK\r\n" + rest))
    document = get(server.url)
    assert (document.body, document.headers.get("retry-after")) == (b"hello", None)
    assert {name: document.headers.get(name) for name in headers} == headers


@pytest.mark.parametrize(
    "data",
    [
        b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\nContent-Length: 5\r\n\r\nhello",
        b"HTTP/1.1 200 OK\r\nContent-Length: 50, 50\r\n\r\nhello",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n-1\r\n" + b"x" * 5000,
        b"HTTP/1.1 200 OK\r\nContent-Le",
        b"HTTP/1.1 200 OK\r\n" + b"A: b\r\n" * 100_000 + b"\r\n",
        b"HTTP/9 200 OK\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: five\r\n\r\nhello",
    ],
    ids=["two lengths", "short", "negative chunk", "cut", "many headers", "version", "bad length"],
)
def test_broken_replies_are_transient_errors(get, web, data):
    with pytest.raises(TransientError, match="a broken reply"):
        get(web(raw(data)).url)


ENCODED = {
    "gzip": gzip.compress(TEXT),
    "GZIP": gzip.compress(TEXT[:100]) + gzip.compress(b"") + gzip.compress(TEXT[100:]),
    "x-gzip": gzip.compress(TEXT),
    "deflate": zlib.compress(TEXT),
    "Deflate": zlib.compress(TEXT, wbits=-15),
    "br": brotli.compress(TEXT),
    "deflate, br": brotli.compress(zlib.compress(TEXT)),
}


def encoded(coding, body):
    return reply(200, body, {"Content-Encoding": coding})


@pytest.mark.parametrize("coding", ENCODED)
def test_a_body_is_decoded_unless_it_is_cut_short_or_too_large(get, web, coding):
    server = web(encoded(coding, ENCODED[coding]))
    assert get(server.url).body == TEXT
    assert server.seen[0].headers["Accept-Encoding"] == "gzip, deflate, br"
    with pytest.raises(Miss, match="larger than"):
        get(server.url, limit=len(TEXT) - 1)
    with pytest.raises(TransientError, match="cut short"):
        get(web(encoded(coding, ENCODED[coding][:-2])).url)


@pytest.mark.parametrize(
    ("coding", "body"),
    [("identity", TEXT), ("UTF-8", TEXT), ("gzip", ENCODED["gzip"] + b"\r\n")],
    ids=["identity", "charset", "stray bytes"],
)
def test_careless_codings_are_read(get, web, coding, body):
    assert get(web(encoded(coding, body)).url).body == TEXT


def test_an_unknown_coding_is_named(get, web):
    with pytest.raises(TransientError, match="unknown content coding 'compress'"):
        get(web(encoded("compress", TEXT)).url)


def test_the_target_is_escaped_once(get, web):
    server = web(reply())
    get(server.url + "/[a] 100%/%5B长;b=(c)/../?d=e|f&g=/h?#i")
    get(server.url + "?a")
    assert [each.path for each in server.seen] == [
        "/%5Ba%5D%20100%25/%5B%E9%95%BF;b=(c)/../?d=e%7Cf&g=/h?",
        "/?a",
    ]


@pytest.mark.parametrize(("written", "sent"), [("me:p%40%C3%A9", "me:p@é"), ("token", "token:")])
def test_a_login_follows_redirects_only_within_its_origin(get, stack, written, sent):
    home, other = stack.enter_context(Site()), stack.enter_context(Site())
    home.pages = {
        "/": redirect(f"{home.url}/a"),
        "/a": redirect("b"),
        "/b": redirect(other.url),
        "/c": "",
    }
    other.pages = {"/": redirect(f"{home.url}/c")}
    get(home.url.replace("//", f"//{written}@"))
    get(home.url + "/c")
    basic = f"Basic {base64.b64encode(sent.encode()).decode()}"
    assert [each.headers["Authorization"] for each in home.seen] == [basic] * 4 + [None]
    assert other.seen[0].headers["Authorization"] is None


def test_cookies_stay_within_one_job_and_one_host(get, web):
    def answer(handler):
        if handler.headers["Cookie"] == "a=1":
            handler.reply(200, b"welcome")
        else:
            handler.reply(302, headers={"Set-Cookie": "a=1", "Location": "/"})

    server, other = web(answer), web(reply(), host="127.0.0.2")
    assert [get(server.url).body, get(server.url).body] == [b"welcome"] * 2
    get(other.url)
    get(server.url, new_job())
    assert [each.headers["Cookie"] for each in server.seen] == [None, "a=1", "a=1", None, "a=1"]
    assert other.seen[0].headers["Cookie"] is None


@pytest.mark.parametrize("scheme", ["ftp", "gopher", "file", "dict"])
def test_a_redirect_to_another_protocol_is_not_followed(get, web, scheme):
    other = web(reply())
    with pytest.raises(Miss, match="without a usable address"):
        get(web(redirect(other.url.replace("http", scheme))).url)
    assert not other.seen


def test_a_kept_connection_does_not_lift_the_guard(get, web):
    server = web(reply())
    get(server.url)
    with pytest.raises(Miss, match="SETTING does not allow 127"):
        get(server.url, guard=Guard("SETTING", public=True))
    assert len(server.seen) == 1


def test_a_bug_in_the_loop_fails_its_requests_but_not_the_next(get, web):
    server = web(reply(200, b"fine"))
    with pytest.raises(TransientError, match="ZeroDivisionError"):
        get(server.url, unwanted=lambda: 1 / 0)
    assert get(server.url).body == b"fine"
