import base64
import select
import socket
import ssl
from urllib.parse import urlsplit

import pytest
import trustme

from infoant.fetch.client import HttpClient
from infoant.fetch.errors import Cancelled, Miss, TimedOut, TransientError
from infoant.util.addresses import ANYWHERE, Guard
from tests.support.web import endless, hang, reply, trickle, trickle_headers


def get(client, url, **options):
    return client.request(urlsplit(url), **{"timeout": 5, "limit": 1000, "headers": {}} | options)


@pytest.fixture
def tls(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


@pytest.mark.parametrize("answer", [reply(200, b"body"), reply(404, b"none"), reply(204)])
def test_one_connection_serves_many_requests(web, answer):
    server, client = web(answer), HttpClient(ANYWHERE)
    for _ in range(5):
        get(client, server.url)
    assert len({each.client for each in server.seen}) == 1
    assert server.seen[0].headers["User-Agent"].startswith("infoant/")


@pytest.mark.parametrize("answer", [hang, trickle, trickle_headers])
def test_the_timeout_is_for_the_whole_request(web, answer):
    with pytest.raises(TimedOut):
        get(HttpClient(ANYWHERE), web(answer).url, timeout=0.6)


def test_a_request_can_be_cancelled_while_it_waits(web):
    server = web(hang)
    with pytest.raises(Cancelled):
        get(HttpClient(ANYWHERE), server.url, timeout=100, cancelled=lambda: bool(server.seen))


def test_an_endless_body_is_read_only_past_the_limit(web):
    assert len(get(HttpClient(ANYWHERE), web(endless).url).body) == 1001


def raw(data):
    def answer(handler):
        handler.wfile.write(data)
        handler.close_connection = True

    return answer


@pytest.mark.parametrize(
    ("rest", "headers"),
    [
        (b"Content-Length: +5\r\n\r\nhello, and more", {}),
        (b"Content-Length: 5\r\nContent-Length: 5, 5\r\n\r\nhello, and more", {}),
        (b"Content-Length: five\n\nhello", {"content-length": None}),
        (b"Transfer-Encoding: Chunked\r\n\r\n2\r\nhe\r\n3;x\r\nllo\r\n0\r\n\r\n", {}),
        (b"Content-Type: a;\r\n\tcharset=b\r\n\r\nhello", {"content-type": "a; charset=b"}),
        (b"Content-Type: a\r\ncontent-type: a; b\r\n\r\nhello", {"content-type": "a; b"}),
        (
            "Location: /国内 \r\n\r\nhello".encode(),
            {"location": "/国内".encode().decode("latin-1")},
        ),
    ],
)
def test_odd_replies_are_read(web, rest, headers):
    server = web(raw(b"HTTP/1.1 103 Early\r\nLink: x\r\n\r\nHTTP/1.1 200 OK\r\n" + rest))
    response = get(HttpClient(ANYWHERE), server.url)
    assert (response.status, response.body) == (200, b"hello")
    assert {name: response.headers.get(name) for name in headers} == headers


@pytest.mark.parametrize(
    "data",
    [
        b"HTTP/1.1 200 OK\r\nContent-Length: 3\r\nContent-Length: 5\r\n\r\nhello",
        b"HTTP/1.1 200 OK\r\nContent-Length: 50, 50\r\n\r\nhello",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n-1\r\n" + b"x" * 5000,
        b"HTTP/1.1 200 OK\r\nContent-Le",
        b"HTTP/1.1 200 OK\r\n" + b"A: b\r\n" * 500 + b"\r\n",
        b"HTTP/9 200 OK\r\n\r\n",
    ],
    ids=["two lengths", "short", "negative chunk", "cut", "many headers", "version"],
)
def test_broken_replies_are_transient_errors(web, data):
    with pytest.raises(TransientError, match="a broken reply"):
        get(HttpClient(ANYWHERE), web(raw(data)).url)


def test_the_target_is_escaped_once(web):
    server = web(reply())
    get(HttpClient(ANYWHERE), server.url + "/[a] 100%/%5B长;b=(c)?d=e|f&g=/h?")
    assert server.seen[0].path == "/%5Ba%5D%20100%25/%5B%E9%95%BF;b=(c)?d=e%7Cf&g=/h?"


def test_credentials_in_the_address_are_sent_as_basic(web):
    server = web(reply())
    get(HttpClient(ANYWHERE), server.url.replace("//", "//me:p%40%C3%A9@"))
    assert base64.b64decode(server.seen[0].headers["Authorization"][6:]).decode() == "me:p@é"


def test_the_guard_judges_the_address_behind_a_name(web):
    server = web(reply())
    with pytest.raises(Miss, match=r"SETTING does not allow localhost \("):
        get(HttpClient(Guard("SETTING", public=True)), f"http://localhost:{server.server_port}")
    assert not server.seen


def test_certificates_are_checked_against_the_configured_bundle(web, tls, tmp_path, monkeypatch):
    server = web(reply(200, b"secure"), tls=tls)
    with pytest.raises(TransientError, match="CERTIFICATE_VERIFY_FAILED"):
        get(HttpClient(ANYWHERE), server.url)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    assert get(HttpClient(ANYWHERE), server.url).body == b"secure"


@pytest.mark.parametrize("secure", [False, True])
def test_a_proxy_is_used_and_does_not_lift_the_guard(web, tls, secure, tmp_path, monkeypatch):
    proxy = web(reply(200, b"via proxy"), tls=tls if secure else None)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", proxy.url)
    assert get(HttpClient(ANYWHERE), "http://127.0.0.2:9/x?y").body == b"via proxy"
    assert proxy.seen[0].path == "http://127.0.0.2:9/x?y"
    with pytest.raises(Miss):
        get(HttpClient(Guard("SETTING", public=True)), "http://127.0.0.2:9/x")


def test_https_goes_through_a_proxy_tunnel(web, tls, tmp_path, monkeypatch):
    server = web(reply(200, b"tunnelled"), tls=tls)

    def tunnel(handler):
        with socket.create_connection(server.server_address) as far:
            handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {far: handler.connection, handler.connection: far}
            while (ready := select.select(other, [], [], 5)[0]) and (data := ready[0].recv(9999)):
                other[ready[0]].sendall(data)

    proxy = web(tunnel)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("https_proxy", proxy.url)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    assert get(HttpClient(ANYWHERE), server.url).body == b"tunnelled"
    assert proxy.seen[0].path == f"127.0.0.1:{server.server_port}"
