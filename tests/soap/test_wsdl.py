import pytest
import requests
import zeep
from lxml import etree

from infoant.soap.endpoint import PATHS
from infoant.soap.wsdl import published_files
from tests.support import PROJECT
from tests.support.service import envelope
from tests.support.torrents import unknown_hash


def address_in(wsdl):
    return etree.fromstring(wsdl).find(".//{*}address").get("location")


@pytest.mark.parametrize("name", ["infoant.wsdl", "callback.wsdl"])
def test_the_published_wsdl_is_that_of_the_code(name):
    assert (PROJECT / "wsdl" / name).read_bytes() == published_files()[name], "run `make wsdl`"


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("query", ["", "?wsdl", "?WSDL"])
def test_every_address_serves_the_wsdl_and_takes_calls(service, path, query):
    assert address_in(requests.get(service.base + path + query).content) == service.base + path
    assert b"versionResult" in service.post(envelope("version"), path + query).content


def test_each_caller_gets_its_own_address(service):
    for host in ("one.example:81", "two.example", "[::1]:9"):
        reply = requests.get(
            f"{service.url}?wsdl", headers={"Host": host, "X-Forwarded-Host": "no"}
        )
        assert address_in(reply.content) == f"http://{host}/soap"


def test_the_public_url_wins(serve):
    service = serve(public_url="https://crawl.example/a&b/soap", workers=1)
    assert address_in(requests.get(service.url).content) == "https://crawl.example/a&b/soap"


def test_each_operation_and_code_is_documented():
    root = etree.fromstring(published_files()["infoant.wsdl"])
    notes = {
        each.get("name"): each.findtext("{*}documentation")
        for each in root.iterfind("{*}portType/{*}operation")
    }
    assert all(notes.values())
    assert all(f"{code}," in notes["run"] for code in (0, -1, -2, -3, -4))


def test_a_real_callback_and_status_fit_their_schemas(service):
    session_id = service.crawl(
        [unknown_hash(), "junk"], callbackAddr=f"{service.receiver.url}/fit"
    )["sessionId"]
    [callback] = [each.body for each in service.receiver.seen if each.path == "/fit"]
    status = service.post(envelope("status", f"<sessionId>{session_id}</sessionId>")).content
    for name, message in (("callback.wsdl", callback), ("infoant.wsdl", status)):
        schema = etree.parse(PROJECT / "wsdl" / name).find(".//{*}schema")
        payload = etree.fromstring(message).find("{*}Body")[0]
        etree.XMLSchema(etree.fromstring(etree.tostring(schema))).assertValid(payload)
    assert zeep.Client(str(PROJECT / "wsdl/callback.wsdl")).service.callback
