"""The call that tells a master how its job ended."""

from contextlib import suppress

from spyne import Service, rpc

from infoant.errors import InfoantError
from infoant.fetch.client import post
from infoant.ledger.reports import ItemReport, JobReport
from infoant.soap.envelope import CONTENT_TYPE, BadEnvelope, fault_in, read_body, write_call
from infoant.soap.types import (
    CALLBACK_NAMESPACE,
    COUNTS,
    ITEM_FIELDS,
    PAGE_COUNTS,
    Int,
    Long,
    OptionalInt,
    Text,
    callback_values,
    record,
    repeated,
)
from infoant.util.addresses import Guard
from infoant.util.text import shorten

_MAX_REPLY_BYTES = 2**20
_HEADERS = {"Content-Type": CONTENT_TYPE, "SOAPAction": '"callback"'}
_FIELDS = {
    "sessionId": Long,
    "status": Int,
    "jobId": Text,
    "message": Text,
    **dict.fromkeys(COUNTS, OptionalInt),
    "failures": repeated(record("Failure", ITEM_FIELDS, CALLBACK_NAMESPACE)),
    **dict.fromkeys(PAGE_COUNTS, OptionalInt),
}


class CallbackService(Service):
    """What masters implement. It is here only to be described in callback.wsdl."""

    @rpc(*_FIELDS.values(), _args=list(_FIELDS))
    def callback(*_: object) -> None:
        """Called when a job ends, at least once: jobId tells a repeat from a new job.

        status: 0, all went well; -1, a torrent could not be fetched in time; -2, an item was not a
        hash or could not be read; -3, a write failed; -4, cancelled. message gives the cause.
        Of the failed items, notFound were in no source, and retryable are worth sending again now.
        failures lists the first 1,000. pages and pagesFailed come only from discover.

        Any 2xx reply without a fault acknowledges it. Otherwise it is tried again for 24 hours.
        """


class CallbackSender:
    def __init__(self, guard: Guard, *, detail: bool) -> None:
        self._guard = guard
        self._detail = detail

    def __call__(
        self, url: str, report: JobReport, failures: list[ItemReport], *, timeout: float
    ) -> None:
        values = callback_values(report, failures)
        if not self._detail:
            values = {name: values[name] for name in ("sessionId", "status")}
        body = write_call(CALLBACK_NAMESPACE, "callback", values)
        reply = post(
            url, body, _HEADERS, guard=self._guard, timeout=timeout, limit=_MAX_REPLY_BYTES
        )
        with suppress(BadEnvelope):  # a reply need not be SOAP
            if fault := fault_in(read_body(reply.body)):
                raise InfoantError(shorten(f"SOAP fault {fault[0]}: {fault[1]}", 300))
        if not 200 <= reply.status < 300:
            raise InfoantError(f"HTTP {reply.status}")
