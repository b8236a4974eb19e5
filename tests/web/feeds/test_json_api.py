import json
import socket

import pytest
import requests

from tests.support import wait_for
from tests.support.console import Visitor
from tests.support.feeds import EPISODE, KEY
from tests.support.service import envelope

STRANGER = {"X-Forwarded-For": "203.0.113.9", "Host": "index.example"}


def test_every_way_in_gives_the_same_result(indexer):
    filters = {"kind": "series", "season": "1", "episode": "2", "resolution": "720"}
    flags = [f"--{name}={value}" for name, value in filters.items()]
    reply = requests.get(f"{indexer.base}/api/v1/search", filters | {"q": "buc", "min-size": "1G"})
    [found] = reply.json()
    assert [found] == json.loads(indexer.command("search", "buc", "--json", *flags).stdout)
    assert (found["name"], found["release"]["title"]) == (EPISODE, "Big Buck")
    assert reply.headers["X-Total-Count"] == "1"
    [by_soap] = indexer.soap.search("", 0, "catalogue", "", "", "buc", withTotal=True, **filters)
    assert (by_soap.name, by_soap.episode, by_soap.total) == (EPISODE, 2, 1)
    assert (
        f"1 result Feed of this search Prune these matches… {EPISODE}"
        in Visitor(indexer).get("/search", params=filters).words
    )

    shown = requests.get(f"{indexer.base}/api/v1/torrents/{found['infohash'].upper()}")
    assert shown.json() == json.loads(indexer.command("show", found["infohash"], "--json").stdout)


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("search?year=soon", 400, "year is not a whole number"),
        ("search?limit=1001", 400, "limit is more than 1,000"),
        ("search?seasn=1", 400, "seasn is not one of q, "),
        ("torrents/xyz", 400, "the hash is not 40"),
        ("torrents/" + "0" * 40, 404, "is not in the catalogue"),
    ],
)
def test_an_error_names_its_cause(indexer, path, status, cause):
    reply = requests.get(f"{indexer.base}/api/v1/{path}")
    assert (reply.status_code, cause in reply.json()["error"]) == (status, True)


def test_a_key_opens_these_routes_to_any_address_and_nothing_else(indexer):
    def status(path, **parameters):
        return requests.get(indexer.base + path, parameters, headers=STRANGER).status_code

    for path in ("/api/v1/search", "/torznab/api?t=search"):
        assert [status(path, apikey=key) for key in (KEY, KEY[:-1], "")] == [200, 403, 403]
    assert [status(path, apikey=KEY) for path in ("/", "/search", "/metrics")] == [403] * 3
    called = indexer.post(envelope("jobs"), path=f"/soap?apikey={KEY}", headers=STRANGER)
    assert "Client.AccessDenied" in called.text

    with socket.create_connection(("127.0.0.1", indexer.port)) as broken:
        broken.sendall(f"GET /torznab/api?apikey={KEY}\r\n\r\n".encode())
        wait_for(lambda: "Invalid request" in indexer.log)
    assert "wrong API key" in indexer.log
    assert KEY[:-1] not in indexer.log


def test_without_a_key_the_consoles_rules_apply(serve):
    service = serve(tokens="ann:secret-a,ops:secret-o", operators="ops", workers=1)
    logins = None, ("ann", "secret-a"), ("ops", "secret-o")
    replies = [requests.get(f"{service.base}/api/v1/search?apikey=x", auth=each) for each in logins]
    assert [each.status_code for each in replies] == [401, 403, 200]


def test_routes_for_programs_take_a_last_slash_and_refuse_a_method_in_their_own_form(indexer):
    for path in ("/api/v1/search/", "/torznab/api/?t=caps", "/healthz/", "/soap/?wsdl"):
        assert requests.get(indexer.base + path, allow_redirects=False).status_code == 200
    refused = requests.post(f"{indexer.base}/api/v1/search")
    assert (refused.status_code, refused.json()) == (405, {"error": "only GET is served here"})
    assert refused.headers["Content-Security-Policy"] == "default-src 'none'"
    assert requests.options(indexer.url).text == "POST a SOAP envelope here\n"
