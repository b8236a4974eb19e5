"""What counts as a master's acknowledgement."""

import gzip
import time

import pytest

from infoant.net.errors import TransientError
from infoant.net.guards import ANYWHERE
from infoant.soap.callback import CallbackSender
from infoant.soap.envelope import SOAP_11, SOAP_12
from tests.support import wait_for
from tests.support.web import raw, reply

FAULT = "<s:Fault><faultcode>s:Server</faultcode><faultstring>数据库喆</faultstring></s:Fault>"
FAULT_12 = "<s:Fault><s:Reason><s:Text>数据库喆</s:Text></s:Reason></s:Fault>"


def envelope(body=FAULT, header="", namespace=SOAP_11):
    return f'<s:Envelope xmlns:s="{namespace}">{header}<s:Body>{body}</s:Body></s:Envelope>'


FAULTS = {
    "gzipped": (gzip.compress(envelope().encode()), {"Content-Encoding": "gzip"}),
    "GBK, by its header": (envelope().encode("gbk"), {"Content-Type": "text/xml; charset=gb2312"}),
    "GBK, declared": (b'<?xml version="1.0" encoding="GB2312"?>' + envelope().encode("gbk"), {}),
    "UTF-16": (envelope().encode("utf-16"), {}),
    "UTF-16BE": (envelope().encode("utf-16-be"), {"Content-Type": "text/xml; charset=utf-16"}),
    "mustUnderstand": (
        envelope(header='<s:Header><x s:mustUnderstand="1"/></s:Header>').encode(),
        {},
    ),
    "SOAP 1.2": (envelope(FAULT_12, namespace=SOAP_12).encode(), {}),
    "after a warning": (b"<b>Warning</b>: oops\n" + envelope().encode(), {}),
    "MTOM": (b"--b\r\n\r\n" + envelope().encode() + b"\r\n--b--", {}),
    "cut short": (envelope().encode()[:-25], {}),
}


@pytest.fixture
def send(store, web):
    report = store.reports.job(store.accept(1))
    sender = CallbackSender(ANYWHERE, lambda _master: lambda *_: (b"", {}))
    return lambda *answer: sender(web(reply(*answer)).url, report, [], timeout=10)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_with_http_200_is_no_acknowledgement(send, name):
    with pytest.raises(TransientError, match=r"SOAP fault .*数据库喆"):
        send(200, *FAULTS[name])


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("", "text/html"),
        ("OK", "text/html"),
        ("<Envelope", "text/xml"),
        ("<code>0</code>", "text/xml"),
        ("<ok/>", "text/html"),
        ("<code>0</code>", "text/html"),
        ("OK<br>", "text/html"),
        ("OK: sent to <a@b.org>", "text/plain"),
        ('{"ok": true, "page": "<html>"}', "text/html"),
        ("<b>Notice</b>\n" + envelope("<done><Fault/></done>"), "text/html"),
    ],
)
def test_any_other_2xx_is_one(send, body, kind):
    assert send(202, body.encode(), {"Content-Type": kind}) is None


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (b"<!DOCTYPE html><title>Back soon</title>", "text/html"),
        (b'<?xml version="1.0"?>\n<HTML xmlns="http://www.w3.org/1999/xhtml"/>', "text/xml"),
        ("<html>Back soon".encode("utf-16"), "text/plain"),
        (b"<h1>Down for maintenance</h1>", "text/html"),
        (b"<br />\n<b>Fatal error</b>: oops", "text/html"),
    ],
)
def test_an_html_page_is_no_acknowledgement(send, body, kind):
    with pytest.raises(TransientError, match="HTTP 200 with an HTML page"):
        send(200, body, {"Content-Type": kind})


@pytest.mark.parametrize(
    "head",
    [
        b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 OK",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip",
    ],
)
def test_an_odd_reply_is_one_too_and_the_address_is_sent_as_given(service, web, head):
    receiver = web(raw(head + b"\r\nContent-Length: 2\r\n\r\nOK"))
    session_id = service.submit(["x"], callbackAddr=f"{receiver.url}/a/../%7E?s=%2F%41")
    wait_for(lambda: service.events("callback.delivered", session_id))
    assert [each.path for each in receiver.seen] == ["/a/../%7E?s=%2F%41"]


def test_retry_after_puts_off_the_next_try(service, web):
    receiver = web(reply(503, headers={"Retry-After": "600"}))
    session_id = service.submit(["x"], callbackAddr=receiver.url)
    wait_for(lambda: service.events("callback.retry", session_id))
    [row] = service.ledger("SELECT max(due_at) AS due_at FROM outbox")
    assert row["due_at"] - time.time() == pytest.approx(600, abs=30)
