"""Other people's SOAP toolkits, and the examples, against the real server."""

import subprocess
import sys

import pytest
import suds.client

from tests.support import PROJECT, program
from tests.support.torrents import torrent, torrents

EXAMPLES = PROJECT / "client_examples"

PHP = """
[, $url, $callback, $session, $first, $second] = $argv;
$job = ["dbip" => "", "dbport" => 0, "dbname" => "catalogue", "infohashes" => [$first, $second],
        "sessionId" => (int) $session, "timeout" => 60, "callbackAddr" => $callback];
"""
PHP_FROM_WSDL = """
echo (new SoapClient("$url?wsdl", ["cache_wsdl" => WSDL_CACHE_NONE]))->run($job)->runResult;
"""
PHP_RPC_ENCODED = """
$client = new SoapClient(null, ["location" => $url, "uri" => "urn:old"]);
$named = array_map(fn($value, $name) => new SoapParam($value, $name), $job, array_keys($job));
echo $client->__soapCall("run", $named);
"""

RPC = """<?xml version="1.0" encoding="UTF-8"?>
<SOAP-ENV:Envelope SOAP-ENV:encodingStyle="http://schemas.xmlsoap.org/soap/encoding/"
  xmlns:SOAP-ENC="http://schemas.xmlsoap.org/soap/encoding/"
  xmlns:xsi="http://www.w3.org/1999/XMLSchema-instance" xmlns:xsd="http://www.w3.org/1999/XMLSchema"
  xmlns:SOAP-ENV="http://schemas.xmlsoap.org/soap/envelope/"><SOAP-ENV:Body>%s</SOAP-ENV:Body>
</SOAP-ENV:Envelope>"""
STYLES = {
    "unqualified, in any order and case": """<run SOAP-ENC:root="1">
        <CallbackAddr xsi:type="xsd:string">{callback}</CallbackAddr>
        <infohashes xsi:type="xsd:string">{0}</infohashes><!-- a comment -->
        <sessionid xsi:type="xsd:integer"> {session} </sessionid><TIMEOUT>60</TIMEOUT>
        <infoHashes>{1}</infoHashes><dbname>catalogue</dbname><dbpw xsi:null="1"/></run>""",
    "an array by reference": """<ns1:Run xmlns:ns1="urn:old"><dbname>catalogue</dbname>
        <infohashes href="#o1"/><sessionId href="#o2"/><timeout>60</timeout>
        <callbackAddr>{callback}</callbackAddr></ns1:Run>
        <multiRef id="o1" SOAP-ENC:arrayType="xsd:string[2]">
        <item>{0}</item><item>{1}</item></multiRef>
        <multiRef id="o2" xsi:type="xsd:long">{session}</multiRef>""",
    "by position": """<run><v1/><v2>0</v2><v3>catalogue</v3><v4/><v5/>
        <v6 xsi:type="SOAP-ENC:Array"><item>{0}</item><item>{1}</item></v6>
        <v7>{session}</v7><v8>60</v8><v9>{callback}</v9></run>""",
}


def run(*command, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=120, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def job(service):
    """A request, which must have been carried out by the end of the test."""
    request = service.request(service.cache.add(*torrents(2)))
    yield request
    assert service.receiver.wait(request["sessionId"], seconds=10)["stored"] == 2


def test_suds(service, job):
    assert suds.client.Client(f"{service.url}?wsdl", cache=None).service.run(**job) == 0


@pytest.mark.parametrize("script", [PHP_FROM_WSDL, PHP_RPC_ENCODED], ids=["wsdl", "rpc"])
def test_php(service, script):
    php = program("php", "php-cli and php-soap")
    job = service.request(service.cache.add(*torrents(2)))
    arguments = (service.url, job["callbackAddr"], job["sessionId"], *job["infohashes"])
    assert run(php, "-r", PHP + script, *arguments) == "0"
    assert service.receiver.wait(job["sessionId"])["stored"] == 2


@pytest.mark.parametrize("style", STYLES)
def test_rpc_encoded(service, job, style):
    call = STYLES[style].format(
        *job["infohashes"], session=job["sessionId"], callback=job["callbackAddr"]
    )
    reply = service.post((RPC % call).encode(), "/netvideo/bokecc/vinfoant/run")
    assert "runResult>0<" in reply.text


def test_the_examples_work_together(service, stack):
    program("curl", "curl")
    command = [sys.executable, EXAMPLES / "receiver.py", "0"]
    receiver = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
    stack.callback(receiver.kill)
    callback = receiver.stdout.readline().split()[-1]
    [infohash] = service.cache.add(torrent())

    options = ("--service", service.url, "--callback", callback, "--session-id", 7)
    assert (
        run(sys.executable, EXAMPLES / "master.py", infohash, *options) == "job 7: 0 (accepted)\n"
    )
    assert receiver.stdout.readline() == "job 7: status 0 1 item: 1 stored\n"
    assert "runResult>0<" in run("sh", EXAMPLES / "run.sh", infohash, service.url, callback)
    assert receiver.stdout.readline().endswith("status 0 1 item: 1 known\n")
