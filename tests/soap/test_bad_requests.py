import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from infoant.core.errors import BadParameter
from infoant.soap.arguments import read_arguments
from infoant.soap.envelope import BadEnvelope, peek_operation, read_body
from infoant.soap.operations import CrawlService
from tests.support.service import elements, envelope

RUN = CrawlService.public_methods["run"].in_message._type_info


def run(**changes):
    return envelope(
        "run",
        elements(
            **{"dbname": "catalogue", "infohashes": "x", "sessionId": 1, "timeout": 0} | changes
        ),
    )


CHINESE = run(dbname="长喆").decode()  # the second character is in GBK, but not in GB2312
MALFORMED = {
    "empty": (b"", "Client", "empty"),
    "not XML": (b'{"run": 1}', "Client", "does not start with an element"),
    "cut short": (run()[:-30], "Client", "not well-formed XML at line 1"),
    "no Body": (run().partition(b"<s:Body>")[0] + b"</s:Envelope>", "Client", "no Body"),
    "empty Body": (run().partition(b"<run")[0] + b"</s:Body></s:Envelope>", "Client", "empty one"),
    "not an envelope": (b"<run/>", "Client", "not an Envelope"),
    "DOCTYPE": (b'<!DOCTYPE x [<!ENTITY e "y">]>' + run(dbname="&e;"), "Client", "DOCTYPE"),
    "wrong encoding": (run(dbname="é").replace("é".encode(), b"\xe9"), "Client", "encoding"),
    "unknown encoding": (b'<?xml version="1.0" encoding="x"?>' + run(), "Client", "encoding"),
    "SOAP 1.2": (
        run().replace(b"schemas.xmlsoap.org/soap/envelope/", b"www.w3.org/2003/05/soap-envelope"),
        "VersionMismatch",
        "SOAP 1.2",
    ),
    "another envelope": (run().replace(b"soap/envelope/", b"x"), "VersionMismatch", "namespace"),
    "a bad id": (run(infohashes=None, videoIds=[1, "x"]), "Client", "videoIds: is not a whole"),
    "ids and hashes": (run(videoIds=[1]), "Client", "videoIds: goes in place of"),
    "a header": (
        run().replace(b"<s:Body>", b'<s:Header><x s:mustUnderstand="1"/></s:Header><s:Body>'),
        "MustUnderstand",
        "header x",
    ),
    "no such operation": (envelope("walk"), "Client", "no operation walk"),
    "no such parameter": (run(callbackAdr="x"), "Client", "callbackAdr: is not a parameter"),
    "missing": (run(sessionId=None), "Client", "sessionId: is missing"),
    "twice": (run(timeout=[1, 2]), "Client", "timeout: is given more than once"),
    "wrong type": (run(timeout="1.5"), "Client", "timeout: is not a whole number"),
    "too big": (run(sessionId=2**63), "Client", "sessionId: is not a whole number of 64 bits"),
    "nested": (run(dbname="<a/>"), "Client", "dbname: holds elements"),
    "deep": (run(dbname="<a>" * 5000), "Client", "nested more than 32 deep"),
    "many elements": (run(infohashes="<a/>" * 10**6), "Client", "more than 250,000 elements"),
    "many attributes": (
        run(dbname="<a " + "".join(f'a{n}="" ' for n in range(10**6)) + "/>"),
        "Client",
        "5,000 on one element",
    ),
    "UTF-7": (
        b'<?xml version="1.0" encoding="UTF-7"?>' + run(),
        "Client",
        "UTF-7 is not supported",
    ),
    "many hashes": (
        run(infohashes=" ".join(f"{n:040x}" for n in range(100_001))),
        "Client",
        "infohashes: holds more than 100,000",
    ),
    "large": (run(infohashes="a" * 2**24), "Client", "larger than 16 MiB"),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_request_gets_a_proper_fault(service, name):
    body, code, cause = MALFORMED[name]
    reply = service.post(body)
    fault = etree.fromstring(reply.content).find("{*}Body/{*}Fault")
    assert (reply.status_code, fault.findtext("faultcode")) == (500, f"soap:{code}")
    assert cause in fault.findtext("faultstring")


def test_a_header_for_another_actor_is_passed_over():
    header = b'<s:Header><x s:mustUnderstand="1" s:actor="urn:gateway"/></s:Header><s:Body>'
    assert read_arguments(read_body(run().replace(b"<s:Body>", header)), RUN)["sessionId"] == 1


@pytest.mark.parametrize(
    ("headers", "cause"),
    [
        ({"Content-Encoding": "gzip"}, "uncompressed"),
        ({"Content-Type": 'multipart/related; type="application/xop+xml"'}, "MTOM"),
    ],
)
def test_compressed_and_multipart_requests_get_415(service, headers, cause):
    reply = service.post(run(), headers=headers)
    assert (reply.status_code, cause in reply.text) == (415, True)


def test_the_size_limit_holds_for_a_chunked_request(service):
    assert "larger than 16 MiB" in service.post(iter([run()[:200], b" " * 2**24])).text
    assert "versionResult" in service.post(iter([envelope("version")])).text


def test_the_largest_batch_is_accepted(serve):
    service = serve(caches="")
    callback = service.crawl([f"{n:040x}" for n in range(100_000)], timeout=1)
    assert callback["total"] == callback["failed"] == 100_000


@pytest.mark.parametrize(
    ("document", "charset"),
    [
        (CHINESE.encode("utf-16"), None),
        (CHINESE.encode("utf-16"), "utf-16"),
        (CHINESE.encode("utf-16-le"), "utf-16"),
        (CHINESE.encode("utf-16-be"), "UTF-16"),
        (f"\ufeff{CHINESE}".encode("utf-16-be"), "utf-16"),
        (f'\ufeff<?xml version="1.0" encoding="UTF-16"?>{CHINESE}'.encode("utf-16-be"), "utf-16"),
        (CHINESE.encode("gbk"), "gbk"),
        (CHINESE.encode("gbk"), "gb2312"),
        (b'\n<?xml version="1.0" encoding="GB2312"?>' + CHINESE.encode("gbk"), None),
        (b"\xef\xbb\xbf" + run(dbname="<![CDATA[长喆]]>"), "utf-8"),
    ],
)
def test_other_encodings_are_read(document, charset):
    assert read_arguments(read_body(document, charset), RUN)["dbname"] == "长喆"


PIECES = [
    b"<",
    b">",
    b"&",
    b"\0",
    b"\xff",
    b"<a>",
    b"</timeout>",
    b' href="#x"',
    b' id="x"',
    b"<!--",
    b"9" * 30,
    b"<v1/>",
]


@given(
    st.lists(
        st.tuples(
            st.integers(0, 260), st.integers(0, 12), st.sampled_from(PIECES) | st.binary(max_size=3)
        ),
        max_size=3,
    ),
    st.sampled_from([None, "utf-8", "latin-1", "utf-16", "nonsense", ""]),
)
def test_any_damage_gives_arguments_or_a_typed_error(edits, charset):
    document = run()
    for start, length, patch in edits:
        document = document[:start] + patch + document[start + length :]
    assert isinstance(peek_operation(document, charset), str | None)
    try:
        arguments = read_arguments(read_body(document, charset), RUN)
    except (BadEnvelope, BadParameter):
        return
    assert list(arguments) == list(RUN)
    assert isinstance(arguments["sessionId"], int)
