"""The callback, written from the master's own WSDL."""

import json
import subprocess

import pytest
from lxml import etree

from infoant.core.errors import BadSetting
from infoant.core.settings import Settings
from infoant.soap.callback import callback_writer, callback_writers
from infoant.soap.types import RECORD_COUNTS
from tests.support import PROJECT, SAMPLES, needs_samples, program
from tests.support.service import infoant
from tests.support.wsdl import NAMESPACE, document_wsdl, rpc_wsdl, sequence

FAILURES = [{"item": name, "outcome": "invalid", "reason": "<&>"} for name in "ab"]
VALUES = {
    "sessionId": 2**40,
    "status": -2,
    "jobId": "j",
    "message": "长 & co",
    "failures": FAILURES,
    "total": 3,
    "stored": 1,
    "known": 0,
    "skipped": 0,
    "failed": 2,
    "notFound": 0,
    "retryable": 0,
    "pages": None,
    "pagesFailed": None,
    **dict.fromkeys(RECORD_COUNTS),
}
URL = "http://127.0.0.1:9/m.svc"
NIL = "{http://www.w3.org/2001/XMLSchema-instance}nil"
BRIEF = {"SessionID": "xs:long", "STATUS": "xs:int"}
READ = {"SessionID": 2**40, "STATUS": -2}
OPTIONAL, MANY = 'minOccurs="0"', 'minOccurs="0" maxOccurs="unbounded"'
FAILURE = sequence({"Item": "xs:string", "Reason": "xs:string"}, "Failure")
RECORDS = [{"Item": name, "Reason": "<&>"} for name in "ab"]


def encoded_array(of):
    return (
        '<xs:import namespace="http://schemas.xmlsoap.org/soap/encoding/"/>'
        '<xs:complexType name="List"><xs:complexContent><xs:restriction base="enc:Array">'
        f'<xs:attribute ref="enc:arrayType" wsdl:arrayType="{of}[]"/>'
        "</xs:restriction></xs:complexContent></xs:complexType>"
    )


# Each WSDL, and the arguments that PHP's SoapServer then gives to the master's function.
STYLES = {
    "rpc/literal": (
        rpc_wsdl(BRIEF | {"Message": "xs:string", "not_found": "xs:string", "pages": "xs:int"}),
        [2**40, -2, "长 & co", "0", 0],
    ),
    "rpc/encoded, with records": (
        rpc_wsdl(
            BRIEF | {"failures": "tns:List"}, encoded_array("tns:Failure") + FAILURE, encoded=True
        ),
        [2**40, -2, RECORDS],
    ),
    "rpc/encoded, with texts": (
        rpc_wsdl(
            BRIEF | {"jobid": "enc:string", "failures": "tns:List"},
            encoded_array("xs:string"),
            encoded=True,
        ),
        [2**40, -2, "j", ["a", "b"]],
    ),
    "document": (
        document_wsdl(
            BRIEF | {"token": f"xs:string {OPTIONAL}", "failures": f"tns:Failure {MANY}"}, FAILURE
        ),
        [READ | {"failures": RECORDS}],
    ),
    "document, with wrappers": (
        document_wsdl(
            {"result": "tns:Result", "Failures": "tns:List", "user": f"tns:User {OPTIONAL}"},
            FAILURE
            + sequence(BRIEF, "Result")
            + sequence({"Failure": f"tns:Failure {MANY}"}, "List")
            + sequence({"name": "xs:string", "boss": f"tns:User {OPTIONAL}"}, "User"),
        ),
        [{"result": READ, "Failures": {"Failure": RECORDS}}],
    ),
}
PHP_MASTER = """
function jobDone(...$given) { fwrite(STDERR, json_encode($given)); }
$server = new SoapServer($argv[1], ["cache_wsdl" => WSDL_CACHE_NONE]);
$server->addFunction("jobDone");
$server->handle(stream_get_contents(STDIN));
"""


@pytest.fixture
def writer(tmp_path):
    def writer(wsdl, **settings):
        (tmp_path / "master.wsdl").write_bytes(wsdl.encode() if isinstance(wsdl, str) else wsdl)
        write = callback_writer(Settings(callback_wsdl=tmp_path / "master.wsdl", **settings))
        return lambda values: write(values, URL)

    return writer


@pytest.mark.parametrize("style", STYLES)
def test_a_php_master_reads_it(writer, tmp_path, style):
    wsdl, arguments = STYLES[style]
    body, headers = writer(wsdl)(VALUES)
    command = [program("php", "php-cli and php-soap"), "-r", PHP_MASTER, tmp_path / "master.wsdl"]
    php = subprocess.run(command, input=body, capture_output=True)
    assert json.loads(php.stderr or "null") == arguments, (body, php.stdout)
    assert headers["SOAPAction"] == f'"{NAMESPACE}#jobDone"'


@pytest.mark.parametrize(
    "types", [encoded_array("xs:string"), sequence({"item": 'xs:string maxOccurs="9"'}, "List")]
)
def test_no_failures_are_an_empty_list(writer, types):
    body, _ = writer(rpc_wsdl(BRIEF | {"failures": "tns:List"}, types))(VALUES | {"failures": []})
    assert [(each.tag, len(each), each.get(NIL)) for each in call_in(body)[2:]] == [
        ("failures", 0, None)
    ]


def call_in(body):
    return etree.fromstring(body).find("{*}Body/*")


def test_our_own_wsdl_gives_our_own_callback(writer):
    theirs = writer((PROJECT / "wsdl/callback.wsdl").read_text())

    def ours(values):
        return callback_writer(Settings())(values, URL)

    for write in (theirs, ours):
        assert write(VALUES)[1] == ours(VALUES)[1]
    flat = [[(e.tag, e.text) for e in call_in(w(VALUES)[0]).iter()] for w in (theirs, ours)]
    assert flat[0] == flat[1]


def test_the_operation_is_picked_by_name(writer):
    wsdl = rpc_wsdl(BRIEF, operations=["ping", "jobDone"])
    body, _ = writer(wsdl, callback_operation="JobDone")(VALUES)
    assert call_in(body).tag == f"{{{NAMESPACE}}}jobDone"
    for name in ("", "pong"):
        with pytest.raises(BadSetting, match=r"^INFOANT_CALLBACK_OPERATION: .*jobDone, ping"):
            writer(wsdl, callback_operation=name)


def test_without_detail_only_the_status_fields_are_sent(writer):
    wsdl = document_wsdl(BRIEF | {"message": f"xs:string {OPTIONAL}"})
    assert len(call_in(writer(wsdl, callback_detail=False)(VALUES)[0])) == 2


def test_optional_parameters_of_the_masters_own_stay_empty_and_are_logged(writer, caplog):
    others = {"error": f"tns:Error {OPTIONAL}", "videos": f"tns:Video {MANY}"}
    types = sequence({"code": "xs:int", "message": "xs:string"}, "Error")
    types += sequence({"stored": "xs:int"}, "Video") + sequence({"status": "xs:int"}, "User")
    wsdl = document_wsdl(BRIEF | others | {"user": f"tns:User {OPTIONAL}"}, types)
    assert [each.tag for each in call_in(writer(wsdl)(VALUES)[0])] == list(BRIEF)
    assert "callback.unfilled parameters=error,videos,user" in caplog.text


def test_a_master_with_only_soap_12(writer):
    body, headers = writer(rpc_wsdl(BRIEF).replace("wsdl/soap/", "wsdl/soap12/"))(VALUES)
    assert b"2003/05/soap-envelope" in body
    assert headers["Content-Type"].startswith("application/soap+xml")


def test_an_import_beside_the_file_is_read(writer, tmp_path):
    (tmp_path / "types.xsd").write_text(
        f'<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema" targetNamespace="{NAMESPACE}">'
        f"{sequence(BRIEF, 'Result')}</xs:schema>"
    )
    wsdl = rpc_wsdl({"result": "tns:Result"}, '<xs:include schemaLocation="types.xsd"/>')
    assert b"<STATUS>-2<" in writer(wsdl)(VALUES)[0]


@pytest.mark.parametrize(
    ("wsdl", "cause"),
    [
        (rpc_wsdl(BRIEF | {"apiKey": "xs:string"}), "apiKey is required"),
        (rpc_wsdl({"r": "tns:R"}, sequence(BRIEF | {"key": "xs:int"}, "R")), "key is required"),
        (rpc_wsdl(BRIEF | {"jobId": "xs:int"}), "jobId has the type int"),
        (rpc_wsdl({"status": "xs:boolean"}), "status has the type boolean"),
        (document_wsdl({"arg0": f"xs:long {OPTIONAL}"}), "none of its parameters"),
        (rpc_wsdl({"status": "xs:unsignedInt"}), "status has the type unsignedInt"),
        (rpc_wsdl(BRIEF | {"failures": "xs:string"}), "unfit for failures, which is a list"),
        (rpc_wsdl(BRIEF)[:-30], "Invalid XML"),
        ("<html><body>Not Found</body></html>", "no SOAP operation"),
        (
            rpc_wsdl(BRIEF, '<xs:include schemaLocation="http://127.0.0.1:9/?xsd=1"/>'),
            "imports http://127.0.0.1:9/",
        ),
    ],
    ids=lambda value: value[:30] if len(value) < 50 else "",
)
def test_a_wsdl_that_we_cannot_call_is_refused(writer, wsdl, cause):
    with pytest.raises(BadSetting, match=f"^INFOANT_CALLBACK_WSDL: .*{cause}"):
        writer(wsdl)


def test_that_stops_start_up(tmp_path):
    (tmp_path / "m.wsdl").write_text(rpc_wsdl(BRIEF | {"apiKey": "xs:string"}))
    result = infoant(tmp_path, "serve", "--bind", "127.0.0.1:0", callback_wsdl="m.wsdl")
    assert (result.returncode, "apiKey" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("parameters", "lacking"),
    [
        ({"sessionId": "xs:long", "result": f"xs:int {OPTIONAL}"}, "status"),
        ({"sessionId": "xs:long", "status": f"xs:boolean {OPTIONAL}"}, "status"),
        ({"id": f"xs:long {OPTIONAL}", "status": "xs:int"}, "sessionId"),
    ],
)
def test_an_operation_must_take_the_session_and_the_status(writer, parameters, lacking):
    with pytest.raises(BadSetting, match=f"takes {lacking}; .*callback_fields"):
        writer(document_wsdl(parameters))


@pytest.mark.parametrize(
    "fields",
    [
        {"in0": "sessionId", "in1": "status", "in2": "failures"},
        "IN0=sessionid, in1=status, in2=failures",
    ],
)
def test_callback_fields_name_the_parameters(writer, fields):
    inner = sequence({"in1": "xs:int", "in2": f"xs:string {MANY}"}, "Inner")
    wsdl = document_wsdl(
        {"in0": "xs:long", "status": f"xs:string {OPTIONAL}", "r": "tns:Inner"}, inner
    )
    call = call_in(writer(wsdl, callback_fields=fields)(VALUES)[0])
    sent = [(each.tag, each.text) for each in call.iter() if each.text]
    assert sent == [("in0", str(2**40)), ("in1", "-2"), ("in2", "a"), ("in2", "b")]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"in9": "status"}, "no parameter in9; it has STATUS, SessionID, flag"),
        ({"flag": "state"}, "state is none of the fields sessionId, status"),
        ({"flag": "failed"}, "flag has the type boolean"),
    ],
)
def test_callback_fields_that_do_not_fit_are_refused(writer, fields, cause):
    with pytest.raises(BadSetting, match=f"^INFOANT_CALLBACK_FIELDS: .*{cause}"):
        writer(document_wsdl(BRIEF | {"flag": f"xs:boolean {OPTIONAL}"}), callback_fields=fields)


def test_a_master_inherits_only_the_names_that_its_wsdl_has(tmp_path):
    axis = rpc_wsdl({"in0": "xs:long", "in1": "xs:int"}, operations=["ping", "jobDone"])
    (tmp_path / "axis.wsdl").write_text(axis)
    (tmp_path / "own.wsdl").write_text(rpc_wsdl(BRIEF, operations=["finished"]))
    settings = Settings(
        callback_wsdl=tmp_path / "axis.wsdl",
        callback_operation="jobDone",
        callback_fields={"in0": "sessionId", "in1": "status"},
        master={
            "own": {"callback_wsdl": tmp_path / "own.wsdl"},
            "alike": {"callback_wsdl": tmp_path / "axis.wsdl"},
            "pinging": {"callback_operation": "ping"},
            "plain": {"callback_wsdl": ""},
        },
    )
    writer_of = callback_writers(settings)
    calls = [call_in(writer_of(each)(VALUES, URL)[0]) for each in ("other", *settings.master)]
    names = [etree.QName(each).localname for each in calls]
    assert names == ["jobDone", "finished", "jobDone", "ping", "callback"]
    assert all([each[0].text, each[1].text] == [str(2**40), "-2"] for each in calls)


def addressing_in(body):
    headers = etree.fromstring(body).findall("{*}Header/*")
    return {each.tag: "".join(each.itertext()) for each in headers}


@needs_samples
def test_wcf_gets_its_addressing_headers_and_the_status(writer):
    wsdl = (SAMPLES / "inputs/wcf-callback.wsdl").read_bytes()
    with pytest.raises(BadSetting, match="callback_fields"):
        writer(wsdl)
    body, headers = writer(wsdl, callback_fields={"result": "status"})(VALUES)
    action, sent = "http://tempuri.org/IMaster/JobDone", addressing_in(body)
    wsa = "{http://www.w3.org/2005/08/addressing}"
    assert (sent[f"{wsa}Action"], sent[f"{wsa}To"]) == (action, URL)
    assert sent[f"{wsa}MessageID"].startswith("urn:uuid:")
    assert headers["Content-Type"].endswith(f'action="{action}"')
    assert call_in(body).findtext("{*}result") == "-2"


@pytest.mark.parametrize(
    ("marker", "version"),
    [
        ("", None),
        ('<UsingAddressing xmlns="http://www.w3.org/2006/05/addressing/wsdl"/>', "2005/08"),
        (
            '<Policy xmlns="http://www.w3.org/ns/ws-policy"><UsingAddressing '
            'xmlns="http://schemas.xmlsoap.org/ws/2004/08/addressing/policy"/></Policy>',
            "2004/08",
        ),
    ],
)
def test_addressing_is_sent_only_where_the_binding_asks_for_it(writer, marker, version):
    action = 'xmlns:a="http://www.w3.org/2006/05/addressing/wsdl" a:Action="urn:done"'
    wsdl = rpc_wsdl(BRIEF).replace("<input message", f"<input {action} message")
    body, headers = writer(wsdl.replace("<soap:binding", f"{marker}<soap:binding"))(VALUES)
    actions = {tag: text for tag, text in addressing_in(body).items() if tag.endswith("Action")}
    assert [(version in tag, text) for tag, text in actions.items()] == [(True, "urn:done")] * bool(
        version
    )
    assert (headers["SOAPAction"] == '"urn:done"') == bool(version)
