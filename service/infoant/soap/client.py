"""Calls a running service, as a master does."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from lxml.etree import _Element as Element

from infoant.catalogue.target import EMBEDDED, Target
from infoant.core.errors import InfoantError
from infoant.core.masking.addresses import without_login
from infoant.net.client import post
from infoant.net.errors import FetchError
from infoant.net.guards import ANYWHERE
from infoant.soap.envelope import (
    CONTENT_TYPE,
    BadEnvelope,
    fault_in,
    local_name,
    read_body,
    write_call,
)
from infoant.soap.types import NAMESPACE

_TIMEOUT_SECONDS = 60
_MAX_REPLY_BYTES = 32 * 2**20


class SoapFault(InfoantError):
    """The service answered with a fault."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(f"the service says: {text}")
        self.code = code


class ServiceUnavailable(InfoantError):
    """No SOAP answer came. The call may or may not have taken effect."""


class SoapClient:
    """A client for the service's operations. `url` may hold a master's `name:token@`."""

    def __init__(self, url: str, *, use_proxies: bool = True) -> None:
        parts = urlsplit(url)
        self._url = parts._replace(path=parts.path.rstrip("/") or "/soap", query="")
        self.name = without_login(self._url.geturl())
        self._use_proxies = use_proxies

    def code(self, operation: str, **arguments: object) -> int:
        """Calls an operation that answers with a number, and returns that."""
        return int(self._call(operation, arguments)[0].text or "")

    def records(self, operation: str, **arguments: object) -> list[dict[str, str]]:
        """Calls an operation, and returns the simple fields of each record in the reply."""
        return [
            dict(record.attrib)
            | {local_name(field): field.text or "" for field in record if not len(field)}
            for record in self._call(operation, arguments)
        ]

    def _call(self, operation: str, arguments: Mapping[str, object]) -> Element:
        try:
            reply = post(
                self._url.geturl(),
                write_call(NAMESPACE, operation, arguments),
                {"Content-Type": CONTENT_TYPE, "SOAPAction": f'"{operation}"'},
                guard=ANYWHERE,
                use_proxies=self._use_proxies,
                timeout=_TIMEOUT_SECONDS,
                limit=_MAX_REPLY_BYTES,
            )
        except FetchError as error:
            raise ServiceUnavailable(f"cannot reach {self.name}: {error}") from None
        if reply.status == 401:
            raise InfoantError(f"{self.name} wants a token; set INFOANT_TOKEN to name:token")
        try:
            answer = read_body(reply.body)
        except BadEnvelope:
            kind = ServiceUnavailable if reply.status >= 500 else InfoantError
            raise kind(f"{self.name} gave HTTP {reply.status} and no SOAP reply") from None
        fault = fault_in(answer)
        if fault:
            raise SoapFault(*fault)
        return answer


def database_arguments(target: Target) -> dict[str, object]:
    """Returns the SOAP arguments that name a database."""
    return {
        "dbip": target.host,
        "dbport": target.port,
        "dbname": target.name,
        "dbuser": target.user,
        "dbpw": target.password,
        "dbType": None if target.type == EMBEDDED else target.type,
    }
