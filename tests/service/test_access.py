import http.client
import socket
import stat

import pytest
import requests
import trustme
from zeep.exceptions import Fault, TransportError

from infoant import __version__
from infoant.jobs.ledger.vault import Vault
from tests.support import wait_for
from tests.support.databases import PASSWORD
from tests.support.service import elements, envelope
from tests.support.torrents import torrent, unknown_hash
from tests.support.web import Cache, hang, redirect


def test_a_stranger_gets_minus_one_before_anything_else(serve):
    service = serve(masters="192.0.2.0/24", tokens="a:b", workers=1)
    assert service.soap.version() == __version__
    assert service.soap.run(**service.request([], dbname="../bad")) == -1
    for operation in ("status", "cancel", "results"):
        with pytest.raises(Fault) as caught:
            service.soap[operation](1)
        assert caught.value.code.endswith(":Client.AccessDenied")
    assert requests.get(f"{service.base}/metrics").status_code == 403
    assert "ip=127.0.0.1" in service.events("auth.failed")[0][1]

    # The answer comes although the request has only begun, and would not even be XML.
    beginning = envelope("run", "<infohashes>" + "a" * 40_000).partition(b"</run>")[0]
    with socket.create_connection(("127.0.0.1", service.port), timeout=10) as stranger:
        stranger.sendall(
            b"POST /soap HTTP/1.1\r\nHost: x\r\nContent-Length: 15000000\r\n\r\n" + beginning
        )
        answer = http.client.HTTPResponse(stranger)
        answer.begin()
        assert b"runResult>-1<" in answer.read()
    assert "runResult>-1<" in service.post(beginning + b"<" * 10**7).text


def test_tokens_tell_masters_apart(serve, cache):
    service, cache.always = serve(tokens="alice:sé:cret,bob:other"), hang
    alice, bob = service.client(("alice", "sé:cret".encode())), service.client(("bob", "other"))
    request = service.request([unknown_hash()])
    with pytest.raises(TransportError) as caught:
        service.soap.run(**request)
    assert caught.value.status_code == 401
    assert service.post(envelope("run")).headers["WWW-Authenticate"].startswith("Basic ")
    assert service.soap.version() == __version__
    assert [
        service.client(each).run(**request) for each in (("bob", "sé:cret".encode()), ("eve", ""))
    ] == [-1, -1]

    assert alice.run(**request) == 0
    assert not bob.jobs()
    for operation in ("status", "results", "cancel"):
        with pytest.raises(Fault, match="no job"):
            bob[operation](request["sessionId"])
    assert bob.run(**request | {"infohashes": ["junk"]}) == 0
    assert service.receiver.wait(request["sessionId"])["status"] == -2
    assert alice.status(request["sessionId"]).state != "finished"

    cache.always = None
    crawl = ("crawl", *cache.add(torrent()), "--server", service.url)
    assert "wants a token" in service.command(*crawl).stderr
    assert service.command(*crawl, token="alice:sé:cret").returncode == 0
    assert "cret" not in service.log


def test_tls(serve, tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    (tmp_path / "cert.pem").write_bytes(
        issued.cert_chain_pems[0].bytes() + authority.cert_pem.bytes()
    )
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    service = serve(tls_cert=str(tmp_path / "cert.pem"), tls_key="key.pem", workers=1)
    assert (
        f'location="{service.url}"' in requests.get(service.url, verify=tmp_path / "cert.pem").text
    )
    crawl = ("crawl", unknown_hash(), "--server", service.url)
    assert "1 not_found" in service.command(*crawl, REQUESTS_CA_BUNDLE=tmp_path / "cert.pem").stdout
    broken = service.command("serve", tls_key="cert.pem")
    assert (broken.returncode, broken.stderr[:23]) == (2, "Error: INFOANT_TLS_CERT")


def test_masters_may_point_the_service_only_at_allowed_hosts(serve, stack):
    service = serve(db_hosts="127.0.0.2", callback_hosts="127.0.0.2", workers=1)
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    port = listener.getsockname()[1]
    for kind in ("mssql", "postgresql", "mysql"):
        check = service.soap.checkDatabase("localhost", port, "db", "user", "", kind)
        assert (check.status, "INFOANT_DB_HOSTS does not allow" in check.message) == (-2, True)
    with pytest.raises(Fault, match=r"^callbackAddr: INFOANT_CALLBACK_HOSTS"):
        service.submit(["junk"], callbackAddr=f"http://localhost:{port}/")

    # As if the name had pointed elsewhere when the job was accepted.
    session_id = service.submit(["junk"], callbackAddr=f"http://127.0.0.2:{port}/")
    vault = Vault((service.folder / "data/secret.key").read_text().strip())
    service.ledger("UPDATE job SET callback_sealed = ?", vault.seal(f"http://localhost:{port}/"))
    wait_for(
        lambda: "INFOANT_CALLBACK_HOSTS" in (service.soap.status(session_id).callbackError or "")
    )
    listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        listener.accept()


@pytest.mark.parametrize("allowed", [False, True])
def test_a_redirect_leads_to_a_private_address_only_if_allowed(serve, cache, stack, allowed):
    private = stack.enter_context(Cache(host="127.0.0.2"))
    [infohash] = private.add(torrent())
    cache.always = redirect(f"{private.url}/{infohash}")
    callback = serve(crawl_private=allowed, workers=1).crawl([infohash])
    assert callback["stored"] == len(private.seen) == allowed
    assert allowed or "INFOANT_CRAWL_PRIVATE does not allow 127.0.0.2" in callback["message"]


def test_passwords_are_sealed_while_needed_then_erased_and_never_logged(
    serve, cache, stack, database_servers
):
    db = stack.enter_context(database_servers("postgresql").database())
    service = serve(log_level="debug", caches=cache.template + "?apikey=hush-cache")
    [infohash] = cache.add(torrent())
    cache.script[infohash] = [hang]
    callback = service.receiver.url.replace("//", "//me:hush-callback@")
    session_id = service.submit([infohash], **db.arguments, callbackAddr=callback)
    wait_for(lambda: cache.seen)
    secrets = "SELECT database_secret, callback_secret FROM job"
    assert all(service.ledger(secrets)[0].values())
    faults = [
        service.post(body).text
        for body in (
            envelope("run", "<dbpw>hush&broken;</dbpw>"),
            envelope("run", "<dbpw>a<hush</dbpw>"),
            envelope("run", "<dbpw>hush\0</dbpw>"),
            envelope("run", "<dbpw>hush</dbpw>")[:-9],
            envelope("run", elements(dbpw="hush", dbport="hush")),
            envelope("run", elements(dbip="Server=h;Password=hush", sessionId=1, timeout=0)),
            envelope("run", elements(dbname="mysql://u:hush@h/x", sessionId=1, timeout=0)),
            envelope(
                "run",
                elements(
                    callbackAddr="http://u:hush/1@h",
                    dbname="x",
                    infohashes="x",
                    sessionId=1,
                    timeout=0,
                ),
            ),
        )
    ]
    service.kill()
    on_disk = b"".join(path.read_bytes() for path in service.folder.rglob("*") if path.is_file())
    assert all("faultstring" in each and "hush" not in each for each in faults)
    assert b"hush" not in on_disk
    assert PASSWORD[:8].encode() not in on_disk
    assert stat.S_IMODE((service.folder / "data/secret.key").stat().st_mode) == 0o600

    service.start()
    assert service.receiver.wait(session_id)["stored"] == 1
    wait_for(lambda: not any(service.ledger(secrets)[0].values()))


def test_a_changed_secret_key_ends_the_job_with_the_reason(serve, cache, stack, database_servers):
    db = stack.enter_context(database_servers("postgresql").database())
    service, cache.always = serve(secret_key="the first long secret", workers=1), hang
    session_id = service.submit([unknown_hash()], **db.arguments)
    service.kill()
    service.settings["secret_key"] = "another long secret"
    service.start()
    wait_for(lambda: "INFOANT_SECRET_KEY" in (service.soap.status(session_id).callbackError or ""))
    service.kill()
    service.settings["secret_key"] = "the first long secret"
    service.start()
    callback = service.receiver.wait(session_id)
    assert (callback["status"], "INFOANT_SECRET_KEY" in callback["message"]) == (-3, True)


def test_names_from_outside_break_no_reply_callback_or_log_line(service):
    forged = "\n2030-01-01 00:00:00,000 INFO [1] job.succeeded sessionId=666"
    made = torrent("picky\x0b\ufffe]]>" + forged)
    service.crawl(["junk"], dbname="forge")
    service.rows(
        "CREATE TRIGGER t BEFORE INSERT ON torrent BEGIN SELECT RAISE(ABORT, '\x0b<&\n'); END",
        dbname="forge",
    )
    callback = service.crawl([*service.cache.add(made), "<a>]]>"], dbname="forge")
    assert [each["item"] for each in callback["failures"]] == [made.hash, "<a>]]>"]
    assert (
        service.soap.results(callback["sessionId"])[0].reason == callback["failures"][0]["reason"]
    )
    service.post(envelope("run", elements(dbname=forged, sessionId=1, timeout=0)))
    assert not service.events("job.succeeded", 666)
