import pytest
import requests

from tests.support.console import Visitor
from tests.support.service import elements, envelope
from tests.support.torrents import unknown_hash

FOREIGN = [
    {"Origin": "http://evil.example"},
    {"Origin": "null"},
    {"Origin": "http://127.0.0.1:1"},
    {"Sec-Fetch-Site": "cross-site"},
    {"Host": "evil.example:8710", "Origin": "http://evil.example:8710"},
    {"Host": "evil.example"},
]


@pytest.mark.parametrize("headers", FOREIGN)
def test_another_site_can_use_neither_a_form_nor_soap(service, headers):
    visitor = Visitor(service)
    sent = visitor.send(visitor.get("/submit"), "/submit", hashes=unknown_hash(), headers=headers)
    called = service.post(envelope("jobs"), headers=headers)
    assert (sent.status_code, called.status_code) == (403, 403)
    assert "Client.AccessDenied" in called.text


@pytest.mark.parametrize("token", [None, "0" * 64, "é"])
def test_a_form_needs_its_token(service, token):
    visitor = Visitor(service)
    page = visitor.send(visitor.get("/submit"), "/submit", hashes=unknown_hash(), token=token)
    assert (page.status_code, "Reload its page" in page.words) == (403, True)


@pytest.mark.parametrize("kind", ["text/plain; x=text/xml", "application/x-www-form-urlencoded"])
def test_soap_refuses_the_types_that_any_page_may_send(service, kind):
    reply = service.post(envelope("jobs"), headers={"Content-Type": kind})
    assert (reply.status_code, "send text/xml" in reply.text) == (415, True)


@pytest.mark.parametrize(
    ("host", "status"), [("localhost:1", 200), ("[::1]:1", 200), ("127.0.0.1.evil.example", 403)]
)
def test_pages_are_served_only_under_the_machines_own_names(service, host, status):
    assert Visitor(service).get("/jobs", headers={"Host": host}).status_code == status


def test_masters_see_their_own_jobs_and_strangers_nothing(serve):
    service = serve(tokens="ann:secret-a,bob:secret-b", workers=1)
    ann, bob = Visitor(service, ("ann", "secret-a")), Visitor(service, ("bob", "secret-b"))
    path = ann.send(ann.get("/submit"), "/submit", hashes=unknown_hash()).url[len(service.base) :]
    assert "Session" in ann.get("/").words
    assert "Session" not in bob.get("/").words + bob.get("/jobs").words
    token = {"token": bob.get("/submit").tree.forms[0].fields["token"]}
    for auth, status in ((bob.auth, 404), (ann.auth, 403), (("ann", "x"), 401), (None, 401)):
        assert requests.post(f"{service.base}{path}/cancel", token, auth=auth).status_code == status
    assert bob.get(path).status_code == 404
    assert ann.get("/", headers={"X-Forwarded-For": "127.0.0.1"}).status_code == 403


def test_operators_see_all_jobs_behind_a_proxy(serve):
    service = serve(
        tokens="ann:secret-a,ops:secret-o", operators="ops", trusted_proxies="127.0.0.1", workers=1
    )
    proxied = {"X-Real-IP": "127.0.0.5", "X-Forwarded-Prefix": "/in"}
    call = envelope("run", elements(**service.request(["x"], sessionId=7)))
    assert "runResult>0<" in service.post(call, auth=("ann", "secret-a"), headers=proxied).text
    assert Visitor(service, ("ann", "secret-a")).get("/", headers=proxied).status_code == 403
    page = Visitor(service, ("ops", "secret-o")).get("/", headers=proxied)
    assert page.tree.xpath("//a[.='Session 7']/@href") == ["/in/jobs/1"]
