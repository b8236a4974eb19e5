"""The WSDL of the service and of the callback. `python -m infoant.soap.wsdl DIR` writes both."""

import inspect
import sys
from pathlib import Path
from xml.sax.saxutils import quoteattr

from lxml import etree
from spyne import Application
from spyne.interface.wsdl import Wsdl11
from spyne.protocol.soap import Soap11

from infoant.core.text import xml_safe
from infoant.soap.callback import CallbackService
from infoant.soap.operations import CrawlService
from infoant.soap.types import CALLBACK_NAMESPACE, NAMESPACE

_PLACEHOLDER = "urn:infoant:address"


def _application(service: type, namespace: str, name: str) -> Application:
    application = Application(
        [service], namespace, name, in_protocol=Soap11(), out_protocol=Soap11()
    )
    application.transport = "http://schemas.xmlsoap.org/soap/http"
    return application


CRAWL = _application(CrawlService, NAMESPACE, "CrawlPort")
CALLBACK = _application(CallbackService, CALLBACK_NAMESPACE, "CallbackPort")


def wsdl(application: Application, address: str) -> bytes:
    """Returns the WSDL with `address` as the service's location.

    It is filled in here because spyne would keep the first caller's address for ever.
    """
    return (
        _TEMPLATES[application].replace(f'"{_PLACEHOLDER}"', quoteattr(xml_safe(address))).encode()
    )


def _template(application: Application) -> str:
    """Returns the WSDL in a stable order, with a placeholder for the address."""
    builder = Wsdl11(application.interface)
    builder.build_interface_document(_PLACEHOLDER)
    root = etree.fromstring(builder.get_interface_document())
    for note in root.iter("{*}documentation"):
        note.text = inspect.cleandoc(note.text or "")
    for schema in root.iter("{*}schema"):  # spyne's order changes from one run to the next
        schema[:] = sorted(schema, key=lambda each: (str(each.tag), each.get("name", "")))
    etree.cleanup_namespaces(root, keep_ns_prefixes=["tns", "xs"])
    return etree.tostring(root, pretty_print=True, xml_declaration=True, encoding="UTF-8").decode()


_TEMPLATES = {application: _template(application) for application in (CRAWL, CALLBACK)}


def published_files() -> dict[str, bytes]:
    """Returns the contents of the files in `wsdl/`, by name."""
    return {
        "infoant.wsdl": wsdl(CRAWL, "http://127.0.0.1:8710/soap"),
        "callback.wsdl": wsdl(CALLBACK, "http://127.0.0.1:8711/callback"),
    }


if __name__ == "__main__":
    for name, content in published_files().items():
        Path(sys.argv[1], name).write_bytes(content)
