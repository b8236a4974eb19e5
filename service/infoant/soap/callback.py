"""The call that tells a master how its job ended."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from spyne import Service, rpc

from infoant.core.errors import BadSetting
from infoant.core.masking.addresses import without_echo
from infoant.core.settings import Settings
from infoant.core.settings.masters import setting_name
from infoant.core.text import shorten
from infoant.jobs.ledger.outbox import split_credentials
from infoant.jobs.ledger.reports import ItemReport, JobReport
from infoant.net.client import Reply, post
from infoant.net.errors import TransientError, retry_after
from infoant.net.guards import Guard
from infoant.soap.envelope import CONTENT_TYPE, find_envelope, find_fault, reply_text, write_call
from infoant.soap.types import (
    CALLBACK_NAMESPACE,
    COUNTS,
    ITEM_FIELDS,
    PAGE_COUNTS,
    RECORD_COUNTS,
    Int,
    Long,
    OptionalInt,
    Text,
    callback_values,
    record,
    repeated,
)

# From the callback's fields and the receiver's address to a request's body and headers.
Writer = Callable[[Mapping[str, Any], str], tuple[bytes, Mapping[str, str]]]

_MAX_REPLY_BYTES = 2**20
_HTML_DOCUMENT = re.compile(r"<!doctype\s+html|<html[\s>]", re.IGNORECASE)
_HTML_BEGINNING = re.compile(
    r"\s*(?:<!--.*?-->\s*)?<(?:head|body|title|meta|link|script|style|h[1-6]|div|p|pre|center|table"
    r"|main|header|section|article|form|br|b)[\s/>]",
    re.IGNORECASE | re.DOTALL,
)
_STATUS_FIELDS = ("sessionId", "status")
_ABOUT_THE_WSDL = frozenset({"callback_operation", "callback_fields"})
_HEADERS = {"Content-Type": CONTENT_TYPE, "SOAPAction": '"callback"'}
_FIELDS = {
    "sessionId": Long,
    "status": Int,
    "jobId": Text,
    "message": Text,
    **dict.fromkeys(COUNTS, OptionalInt),
    "failures": repeated(record("Failure", ITEM_FIELDS, CALLBACK_NAMESPACE)),
    **dict.fromkeys((*PAGE_COUNTS, *RECORD_COUNTS), OptionalInt),
}


class CallbackService(Service):
    """What masters implement. It is here only to be described in callback.wsdl."""

    @rpc(*_FIELDS.values(), _args=list(_FIELDS))
    def callback(*_: object) -> None:
        """Called when a job ends, at least once: jobId tells a repeat from a new job.

        status: 0, all went well; -1, a torrent could not be fetched in time; -2, an item was not a
        hash or could not be read; -3, a write failed; -4, cancelled. message gives the cause.
        Of the failed items, notFound were in no source, and retryable are worth sending again now.
        failures lists the first 1,000. pages and pagesFailed come only from discover, and the
        counts of records only if the operator has a profile for records.

        Any 2xx reply acknowledges it, unless that is a fault or an HTML page. Otherwise it is
        tried again for 24 hours.
        """


def callback_writers(settings: Settings) -> Callable[[str], Writer]:
    """Returns the function that gives each master's writer. Raises BadSetting."""
    common = callback_writer(settings)
    own = {
        name: callback_writer(settings, name)
        for name, master in settings.master.items()
        if any(key.startswith("callback_") for key in master.given)
    }
    return lambda master: own.get(master, common)


def callback_writer(settings: Settings, master: str = "") -> Writer:
    """Returns the function that writes a master's callbacks, in our own form or by its WSDL.

    Raises BadSetting if that WSDL cannot be used.
    """
    chosen = settings.for_master(master)
    given = settings.master[master].given if master else settings.model_fields_set
    names = tuple(_FIELDS) if chosen.callback_detail else _STATUS_FIELDS
    if chosen.callback_wsdl:
        from infoant.soap.masters_wsdl import MastersOperation  # zeep is slow to import

        inherited = _ABOUT_THE_WSDL.difference(given) if "callback_wsdl" in given else ()
        return MastersOperation(chosen, names, master=master, inherited=inherited).write
    for key in _ABOUT_THE_WSDL.intersection(given):
        if getattr(chosen, key):
            needed = setting_name("callback_wsdl", master)
            raise BadSetting(setting_name(key, master), f"needs {needed} too")

    def write(values: Mapping[str, Any], _url: str) -> tuple[bytes, Mapping[str, str]]:
        fields = {name: values[name] for name in names}
        return write_call(CALLBACK_NAMESPACE, "callback", fields), _HEADERS

    return write


class CallbackSender:
    """Posts a job's callback. Raises TransientError unless the master acknowledges it."""

    def __init__(self, guard: Guard, writer_of: Callable[[str], Writer]) -> None:
        self._guard = guard
        self._writer_of = writer_of

    def __call__(
        self, url: str, report: JobReport, failures: list[ItemReport], *, timeout: float
    ) -> None:
        write = self._writer_of(report.master)
        body, headers = write(callback_values(report, failures), split_credentials(url)[0])
        reply = post(url, body, headers, guard=self._guard, timeout=timeout, limit=_MAX_REPLY_BYTES)
        cause = _refusal_in(reply)
        if cause:
            cause = shorten(without_echo(cause, url), 300)
            raise TransientError(cause, retry_after=retry_after(reply.headers))


def _refusal_in(reply: Reply) -> str:
    """Returns why the reply is not an acknowledgement, or "" if it is one."""
    content_type = reply.headers.get("content-type")
    text = reply_text(reply.body, content_type)
    envelope = find_envelope(text)
    if envelope is not None and (fault := find_fault(envelope)):
        return f"SOAP fault {fault[0]}: {fault[1]}"
    if not 200 <= reply.status < 300:
        return f"HTTP {reply.status}"
    if envelope is None and _is_html(text, content_type or ""):
        return f"HTTP {reply.status} with an HTML page, which is no acknowledgement"
    return ""


def _is_html(text: str, content_type: str) -> bool:
    """Returns whether a reply is a web page.

    The content decides, since PHP and others label even a plain "OK" as text/html.
    """
    if text.lstrip().startswith(("{", "[", '"')) and _is_json(text):
        return False
    if _HTML_DOCUMENT.search(text):
        return True
    # A page may leave those tags out, and PHP's error pages start with <br /> or <b>.
    return "html" in content_type.lower() and bool(_HTML_BEGINNING.match(text))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
