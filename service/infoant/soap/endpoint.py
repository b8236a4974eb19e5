"""Turns an HTTP request into a call of an operation, and its result into a reply."""

import re
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from io import BytesIO
from typing import Any

from spyne import MethodContext, MethodDescriptor
from spyne.server import ServerBase
from sqlalchemy.exc import SQLAlchemyError
from werkzeug import Request, Response
from werkzeug.exceptions import ClientDisconnected

from infoant.api.access import CHALLENGE, SOLE_MASTER, Access, Caller
from infoant.api.service import Call, JobService
from infoant.core import events
from infoant.core.errors import BadParameter, Busy, DatabaseFault
from infoant.core.masking.addresses import (
    masked,
    masked_connection_string,
    origin_of,
    without_tokens,
)
from infoant.core.priority import priority
from infoant.core.text import shorten
from infoant.soap.arguments import read_arguments
from infoant.soap.envelope import (
    CONTENT_TYPE,
    BadEnvelope,
    local_name,
    peek_operation,
    read_body,
    write_fault,
)
from infoant.soap.operations import ANSWER_WITH_CODES, NOT_A_MASTER, OPEN_TO_ALL, CrawlService
from infoant.soap.wsdl import CRAWL, wsdl
from infoant.torrents.infohash import batch_summary

PATHS = ("/soap", "/netvideo/bokecc/vinfoant/version", "/netvideo/bokecc/vinfoant/run")
MAX_REQUEST_BYTES = 16 * 2**20

_PEEK_BYTES = 32 * 1024
# Any web page may send these, without the browser asking the service first.
_FORM_TYPES = ("text/plain", "application/x-www-form-urlencoded", "multipart/form-data")
_COMPRESSED = re.compile(r"\b(gzip|deflate|br|zstd|compress)\b", re.IGNORECASE)
_OPERATIONS = {name.lower(): each for name, each in CrawlService.public_methods.items()}


class _Replies(ServerBase):
    """The part of a spyne server that is used here: it serialises results."""

    transport = CRAWL.transport


class SoapEndpoint:
    """The HTTP handler for the SOAP paths. GET returns the WSDL, and POST calls an operation."""

    def __init__(self, service: JobService, access: Access) -> None:
        self._service = service
        self._access = access
        self._replies = _Replies(CRAWL)

    def __call__(self, request: Request) -> Response:
        if request.method in ("GET", "HEAD"):
            return Response(
                wsdl(CRAWL, self._access.public_url(request)), content_type=CONTENT_TYPE
            )
        if request.method != "POST":
            return Response("POST a SOAP envelope here\n", 405, {"Allow": "GET, HEAD, POST"})
        caller = self._access.identify(request)
        response = self._refuse_by_headers(request, caller) or self._answer(request, caller)
        response.response = _then_drain(response.get_data(), request)
        return response

    def _refuse_by_headers(self, request: Request, caller: Caller) -> Response | None:
        """Returns a fault if a master's request is cross-site or has an unsupported media type."""
        if caller.master is None:
            return None
        refusal = self._access.browser_refusal(request)
        if refusal:
            events.auth_failed(ip=caller.address, cause=refusal)
            return _fault("Client.AccessDenied", refusal, 403)
        problem = _unsupported_media(request)
        if problem:
            events.soap_fault(ip=caller.address, code="Client", cause=problem)
            return _fault("Client", problem, 415)
        return None

    def _answer(self, request: Request, caller: Caller) -> Response:
        """Returns the reply to a call, with any error turned into a SOAP fault."""
        try:
            if caller.master is None:
                return self._refuse(request, caller)
            with priority.for_call():
                return self._serve(request, caller.address, caller.master)
        except BadEnvelope as error:
            code = error.code
            text = str(error)
        except BadParameter as error:
            code = "Client"
            text = str(error)
        except Busy as error:
            code = "Server.Busy"
            text = str(error)
        except DatabaseFault as error:
            code = "Server.Database"
            text = str(error)
        except SQLAlchemyError as error:
            events.unexpected(error, "using the job ledger")
            code = "Server"
            text = "the job ledger cannot be used just now, so nothing was changed"
        except Exception as error:
            code = "Server"
            text = events.unexpected(error, "answering a call")
        events.soap_fault(ip=caller.address, code=code, cause=text)
        return _fault(code, text)

    def _serve(self, request: Request, address: str, master: str) -> Response:
        operation, arguments = _read_call(request)
        session_id = arguments.get("sessionId")
        with nullcontext() if session_id is None else events.in_session(session_id):
            events.soap_called(
                operation=operation.name, ip=address, master=master or None, **_loggable(arguments)
            )
            return self._reply(
                operation, operation.function(Call(self._service, master), **arguments)
            )

    def _refuse(self, request: Request, caller: Caller) -> Response:
        """Returns the reply to a caller who is not a master.

        That depends on the operation, so just enough of the request is read to find its name.
        """
        name = peek_operation(_read(request, _PEEK_BYTES), request.mimetype_params.get("charset"))
        operation = _OPERATIONS.get((name or "").lower())
        if operation and operation.name in OPEN_TO_ALL:
            events.soap_called(operation=operation.name, ip=caller.address)
            return self._reply(operation, operation.function(Call(self._service, SOLE_MASTER)))
        if caller.challenge:
            return Response("Send a token by HTTP Basic\n", 401, CHALLENGE)
        events.soap_called(operation=operation and operation.name, ip=caller.address)
        events.auth_failed(ip=caller.address, cause=caller.refusal)
        if operation and operation.name in ANSWER_WITH_CODES:
            return self._reply(operation, NOT_A_MASTER)
        return _fault("Client.AccessDenied", "the caller is not a master")

    def _reply(self, operation: MethodDescriptor, result: object) -> Response:
        context = MethodContext(self._replies, MethodContext.SERVER)
        context.descriptor = operation
        context.out_object = [result]
        self._replies.get_out_string(context)
        return Response(b"".join(context.out_string), content_type=CONTENT_TYPE)


def _unsupported_media(request: Request) -> str:
    """Returns what is wrong with the request's type or encoding, or ""."""
    if request.mimetype in _FORM_TYPES:
        return f"the Content-Type is {request.mimetype}; send text/xml"
    if request.mimetype.startswith("multipart/"):
        return "MTOM and other multipart requests are not supported; send text/xml"
    # Some clients put the charset here, and their requests are plain.
    coding = request.content_encoding or ""
    if _COMPRESSED.search(coding):
        return f"the Content-Encoding is {shorten(coding, 40)}; send the request uncompressed"
    return ""


def _read_call(request: Request) -> tuple[MethodDescriptor, dict[str, Any]]:
    """Returns the operation that a request calls, and its arguments.

    This is a function of its own so that a large request's tree is freed before the call runs.
    """
    call = read_body(_whole_body(request), request.mimetype_params.get("charset"))
    operation = _OPERATIONS.get(local_name(call).lower())
    if not operation:
        names = ", ".join(each.name for each in _OPERATIONS.values())
        raise BadEnvelope(
            f"there is no operation {shorten(local_name(call), 40)}; there are {names}"
        )
    return operation, read_arguments(call, operation.in_message._type_info)


def _fault(code: str, text: str, status: int = 500) -> Response:
    return Response(write_fault(code, text), status, content_type=CONTENT_TYPE)


def _whole_body(request: Request) -> bytes:
    announced = request.content_length or 0
    body = b"" if announced > MAX_REQUEST_BYTES else _read(request, MAX_REQUEST_BYTES + 1)
    if max(announced, len(body)) > MAX_REQUEST_BYTES:
        raise BadEnvelope(
            f"the request is larger than {MAX_REQUEST_BYTES // 2**20} MiB; send fewer infohashes"
        )
    return body


def _read(request: Request, most: int) -> bytes:
    try:
        return request.stream.read(most)
    except (OSError, ClientDisconnected) as error:
        if isinstance(error, TimeoutError) or isinstance(error.__cause__, TimeoutError):
            events.client_timed_out(ip=request.remote_addr, cause="its request stopped halfway")
            request.stream = BytesIO()  # so that nothing waits for the rest again
        raise BadEnvelope("the request is cut short") from None


def _then_drain(reply: bytes, request: Request) -> Iterator[bytes]:
    """Yields the reply, and then discards the rest of the request.

    Many clients read no reply until they have sent their whole request.
    """
    yield reply
    with suppress(BadEnvelope):
        for _ in range(4 * MAX_REQUEST_BYTES // _PEEK_BYTES):
            if not _read(request, _PEEK_BYTES):
                return


def _loggable(arguments: Mapping[str, Any]) -> dict[str, object]:
    """Returns a call's arguments for the log, with secrets masked and long lists summarised."""
    masks: dict[str, Any] = {
        "dbpw": lambda password: "***" if password else "",
        # A master may mistake these for a URL or a connection string.
        **dict.fromkeys(("dbip", "dbname"), masked_connection_string),
        "callbackAddr": origin_of,
        "infohashes": batch_summary,
        "sightings": lambda texts: len(texts) or None,  # they hold addresses
        **dict.fromkeys(("keepTrying", "sitemaps", "full"), lambda flag: flag or None),
        "strict": lambda flag: flag,
        **dict.fromkeys(("allow", "deny"), lambda patterns: list(map(without_tokens, patterns))),
        "videoIds": lambda ids: f"{len(ids)} {ids[:3]}" if ids else None,
        "startUrls": lambda urls: f"{len(urls)} {list(map(masked, urls[:3]))}",
    }
    return {
        name: masks[name](value) if name in masks else value for name, value in arguments.items()
    }
