"""Guards, deadlines, TLS and proxies, which must be alike for fetches and for callbacks."""

import base64
import logging
import socket
import ssl
import threading
import urllib.request

import pytest
import requests
import trustme

from infoant.logs import WebhookHandler
from infoant.net.client import post
from infoant.net.errors import Miss, TimedOut, TransientError
from infoant.net.guards import ANYWHERE, Guard
from infoant.net.routes import proxy_for
from tests.support import free_port, wait_for
from tests.support.fetching import Socks, tunnel_to
from tests.support.web import endless, hang, reply, trickle, trickle_headers

ONLY_PUBLIC = Guard("SETTING", public=True)


@pytest.fixture(params=["libcurl", "requests"])
def send(request, client):
    def send(url, guard=ANYWHERE, timeout=5):
        if request.param == "libcurl":
            return client().get(url, guard=guard, timeout=timeout).body
        return post(url, b"call", {}, guard=guard, timeout=timeout, limit=1000).body

    return send


@pytest.fixture
def tls(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", "xn--bcher-kva.test").configure_cert(context)
    return context


@pytest.fixture
def use_proxy(monkeypatch):
    """Local DNS then knows no name, and never answers for one that starts with "slow"."""
    resolve, ending = socket.getaddrinfo, threading.Event()

    def getaddrinfo(host, *arguments, flags=0, **options):
        if host.startswith("slow") and not flags:
            ending.wait(60)
        if host == "inside.test" and not flags:
            host = "127.0.0.1"
        return resolve(
            host, *arguments, **options, **{} if arguments[4:] else {"flags": socket.AI_NUMERICHOST}
        )

    def use(url, variable="all_proxy"):
        monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
        monkeypatch.setenv("no_proxy", "")
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            monkeypatch.setenv(name, url if name == variable else "")

    yield use
    ending.set()


@pytest.mark.parametrize("answer", [hang, trickle, trickle_headers])
def test_the_timeout_is_for_the_whole_request(send, web, answer):
    with pytest.raises(TimedOut):
        send(web(answer).url, timeout=0.6)
    wait_for(lambda: "post" not in [thread.name for thread in threading.enumerate()], 10)


def test_a_post_reads_little_of_an_endless_reply(web):
    answer = post(web(endless).url, b"", {}, guard=ANYWHERE, timeout=5, limit=1000)
    assert (answer.status, 1000 < len(answer.body) < 2**17) == (200, True)


def test_a_closed_port_is_named_without_the_address(send):
    with pytest.raises(TransientError, match=r"^connection refused$"):
        send(f"http://127.0.0.1:{free_port()}/?token=hush")


@pytest.mark.parametrize(("written", "sent"), [("me:p%40%C3%A9", "me:p@é"), ("token", "token:")])
def test_a_login_in_the_address_is_sent_as_basic(send, web, written, sent):
    server = web(reply())
    send(server.url.replace("//", f"//{written}@") + "//a?b")
    assert base64.b64decode(server.seen[0].headers["Authorization"][6:]).decode() == sent
    assert server.seen[0].headers["Host"] == server.url[7:]


def test_the_guard_judges_the_address_behind_a_name(send, web):
    server = web(reply(200, b"local"))
    url = f"http://localhost:{server.server_port}"
    with pytest.raises(Miss, match=r"SETTING does not allow localhost \("):
        send(url, ONLY_PUBLIC)
    assert not server.seen
    assert send(url, Guard.from_list("SETTING", ["127.0.0.1"])) == b"local"


def test_certificates_are_checked_against_the_bundle_and_the_name(send, web, tls, monkeypatch):
    server = web(reply(200, b"secure"), tls=tls)
    assert send(server.url) == b"secure"
    with pytest.raises(TransientError, match=r"CERTIFICATE_VERIFY_FAILED"):
        send(server.url.replace("127.0.0.1", "localhost"))
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    with pytest.raises(TransientError, match="CERTIFICATE_VERIFY_FAILED"):
        send(server.url)


@pytest.mark.parametrize("secure", [False, True])
def test_a_proxy_is_used_and_does_not_lift_the_guard(send, web, tls, secure, use_proxy):
    proxy = web(reply(200, b"via proxy"), tls=tls if secure else None)
    use_proxy(proxy.url, "http_proxy")
    assert send("http://127.0.0.2:9/x?y") == b"via proxy"
    for host in ("127.0.0.2", "0x7f.2", "a.localhost", "inside.test", "%31%32%37.0.0.2"):
        with pytest.raises(Miss, match="SETTING does not allow"):
            send(f"http://{host}:9/x", ONLY_PUBLIC)
    assert [each.path for each in proxy.seen] == ["http://127.0.0.2:9/x?y"]


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("http://me:hush@proxy.test", "http://me:hush@proxy.test:80"),
        ("proxy.test", "http://proxy.test:80"),
        ("https://[::1]/", "https://[::1]:443/"),
        ("http://proxy.test:3128", "http://proxy.test:3128"),
    ],
)
def test_fetches_and_callbacks_take_one_port_for_a_proxy(use_proxy, given, used):
    use_proxy(given, "http_proxy")
    assert proxy_for("http://site.test") == used


def test_a_proxys_certificate_is_checked_too(send, web, tls, use_proxy, monkeypatch):
    use_proxy(web(reply(200), tls=tls).url)
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    with pytest.raises(TransientError, match="CERTIFICATE_VERIFY_FAILED"):
        send("http://127.0.0.2:9/")


def test_no_proxy_is_obeyed(send, web, use_proxy, monkeypatch):
    use_proxy(web(reply(200, b"via proxy")).url)
    monkeypatch.setenv("no_proxy", "example.test, 127.0.0.0/8")
    assert send(web(reply(200, b"direct")).url) == b"direct"


def test_https_goes_through_a_tunnel_and_an_idn_host_as_ascii(send, web, tls, use_proxy):
    proxy = web(tunnel_to(web(reply(200, b"tunnelled"), tls=tls)))
    use_proxy(proxy.url, "https_proxy")
    assert send("https://Bücher.test/", ONLY_PUBLIC) == b"tunnelled"
    assert proxy.seen[0].path == "xn--bcher-kva.test:443"


def test_a_socks_proxy_works(send, web, stack, use_proxy):
    proxy = stack.enter_context(Socks(web(reply(200, b"by socks"))))
    use_proxy(proxy.url)
    assert send("http://bücher.test/", ONLY_PUBLIC) == b"by socks"
    assert proxy.names == ["xn--bcher-kva.test"]


def test_behind_a_proxy_no_request_waits_for_slow_dns(send, web, use_proxy):
    use_proxy(web(reply(200, b"via proxy")).url)
    assert send("http://slow.test/", ONLY_PUBLIC) == b"via proxy"


def test_names_whose_dns_is_dead_time_out_and_hold_up_no_other(client, web, use_proxy):
    use_proxy("")
    fetching, port = client(), web(reply(200, b"healthy")).server_port
    for number in range(40):
        fetching.start(f"http://slow{number}.test/")
    assert fetching.get(f"http://inside.test:{port}/").body == b"healthy"
    with pytest.raises(Miss, match=r"SETTING does not allow inside.test \(127"):
        fetching.get(f"http://inside.test:{port}/", guard=ONLY_PUBLIC)
    with pytest.raises(TimedOut):
        fetching.get("http://slow0.test/", timeout=0.3)
    with pytest.raises(TransientError, match=r"cannot resolve unknown\.test"):
        fetching.get("http://unknown.test/")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxy_that_wants_a_login_is_named(send, web, use_proxy, scheme):
    proxy = web(reply(407))
    use_proxy(proxy.url.replace("//", "//me:hush@"))
    with pytest.raises(TransientError, match=rf"^the proxy {proxy.url[7:]}: .*407"):
        send(f"{scheme}://127.0.0.2:9/")
    assert proxy.seen[0].headers["Proxy-Authorization"] == "Basic bWU6aHVzaA=="


def test_the_systems_proxy_settings_are_never_looked_up(send, web, monkeypatch):
    server = web(reply(200, b"direct"))
    monkeypatch.delenv("no_proxy")
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, "")
    for module in (urllib.request, requests.utils):
        for name in ("getproxies", "proxy_bypass"):
            monkeypatch.setattr(module, name, lambda *_: pytest.fail("it was looked up"))
    assert send(server.url) == b"direct"
    WebhookHandler(server.url).emit(logging.makeLogRecord({"msg": "hello"}))
    assert server.seen[1].body == b'{"text": "hello"}'


def test_a_host_whose_http_2_has_an_upgrade_header_is_asked_in_http_1(client, web, tls):
    """As nginx does when it passes on what Apache sends."""
    tls.set_alpn_protocols(["h2", "http/1.1"])
    server = web(reply(200, b"fine"), tls=tls)
    serve_http_1, protocols = server.finish_request, []

    def frame(kind, flags, stream, body=b""):
        return len(body).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + body

    def serve(connection, address):
        protocols.append(connection.selected_alpn_protocol())
        if protocols[-1] != "h2":
            serve_http_1(connection, address)
            return
        connection.sendall(frame(4, 0, 0))
        received = connection.makefile("rb")
        received.read(24)
        while (head := received.read(9)) and head[3] != 1:  # until the request's headers
            received.read(int.from_bytes(head[:3]))
        connection.sendall(frame(4, 1, 0) + frame(1, 5, 1, b"\x88\x00\x07upgrade\x02h2"))
        received.read()

    server.finish_request = serve
    fetcher = client()
    assert [fetcher.get(server.url).body for _ in range(2)] == [b"fine"] * 2
    assert protocols.count("h2") == 1
