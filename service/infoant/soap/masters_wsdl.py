"""Writes the callback as the master's own WSDL describes it, with zeep."""

from collections.abc import Collection, Mapping
from pathlib import Path
from string import punctuation
from typing import Any
from urllib.parse import quote, urlsplit

import zeep
from lxml import etree
from zeep.wsdl.bindings import Soap11Binding, Soap12Binding

from infoant.core import events
from infoant.core.errors import BadSetting, UsageError
from infoant.core.masking.addresses import masked
from infoant.core.text import shorten
from infoant.soap.envelope import CONTENT_TYPE
from infoant.soap.masters_parameters import SAMPLE, Parameters

_WSDL, _OPERATION = "INFOANT_CALLBACK_WSDL", "INFOANT_CALLBACK_OPERATION"

# rpc/encoded WSDLs import this, and zeep would fetch it. These are the parts that they use.
_ENCODING = "http://schemas.xmlsoap.org/soap/encoding/"
_SIMPLE_TYPES = "string int long short integer decimal float double boolean dateTime base64"
_ENCODING_SCHEMA = f"""
<schema xmlns="http://www.w3.org/2001/XMLSchema" xmlns:enc="{_ENCODING}"
        targetNamespace="{_ENCODING}">
  <attribute name="arrayType" type="string"/>
  <group name="Array"><sequence><any minOccurs="0" maxOccurs="unbounded"/></sequence></group>
  <complexType name="Array"><group ref="enc:Array" minOccurs="0"/></complexType>
  <complexType name="Struct"><group ref="enc:Array" minOccurs="0"/></complexType>
  {{}}
</schema>
""".format(
    "".join(
        f'<simpleType name="{name}"><restriction base="{name.replace("64", "64Binary")}"/>'
        "</simpleType>"
        for name in _SIMPLE_TYPES.split()
    )
)


class _FilesOnly(zeep.Transport):
    """A zeep transport that reads only local files, so that starting needs no running master."""

    def load(self, url: str) -> bytes:
        if url.rstrip("/") == _ENCODING.rstrip("/"):
            return _ENCODING_SCHEMA.encode()
        if urlsplit(url).scheme in ("http", "https"):
            raise UsageError(
                f"it imports {masked(url)}; save that beside it, and put the file's "
                "name in the import"
            )
        return Path(url).read_bytes().lstrip(b" \t\r\n")


class MastersOperation:
    """The operation in a master's WSDL that receives callbacks."""

    def __init__(self, path: Path, name: str, fields: Collection[str]) -> None:
        """Raises BadSetting. `fields` are those of ours that may be sent."""
        try:
            self._operation = _choose(_operations_in(path), name.strip())
            self._parameters = Parameters(self._operation.input.body, fields)
            self.write(SAMPLE)  # a trial, since zeep finds some faults only when it writes
        except BadSetting:
            raise
        except Exception as error:  # zeep has no one error for a WSDL that it cannot use
            raise BadSetting(_WSDL, f"{path}: {shorten(str(error), 400)}") from None
        unfilled = self._parameters.unfilled
        if unfilled:
            events.callback_unfilled(parameters=",".join(unfilled))

    def write(self, values: Mapping[str, Any]) -> tuple[bytes, Mapping[str, str]]:
        """Returns the body and the headers of a callback with these values."""
        message = self._operation.create(**self._parameters.fill(values))
        action = quote(message.headers["SOAPAction"], f"{punctuation} ")
        headers = {"Content-Type": CONTENT_TYPE, "SOAPAction": action}
        if isinstance(self._operation.binding, Soap12Binding):
            headers = {"Content-Type": f"application/soap+xml; charset=utf-8; action={action}"}
        return etree.tostring(message.content, xml_declaration=True, encoding="UTF-8"), headers


def _operations_in(path: Path) -> dict[str, Any]:
    """Returns a WSDL's operations by name. SOAP 1.1 is preferred where both versions have one."""
    document = zeep.wsdl.Document(str(path), _FilesOnly())
    ports = [port for service in document.services.values() for port in service.ports.values()]
    bindings = [*(port.binding for port in ports), *document.bindings.values()]
    operations: dict[str, Any] = {}
    for version in (Soap11Binding, Soap12Binding):
        for binding in bindings:
            if isinstance(binding, version):
                operations = {**binding.all(), **operations}
    if not operations:
        raise UsageError("it describes no SOAP operation")
    return operations


def _choose(operations: dict[str, Any], name: str) -> Any:
    """Returns the named operation, in any letter case, or the only one. Raises BadSetting."""
    alike = [each for each in operations if not name or each.lower() == name.lower()]
    if name in operations or len(alike) == 1:
        return operations[name if name in operations else alike[0]]
    problem = f"the WSDL has no operation {name}" if name else "is needed to pick an operation"
    raise BadSetting(_OPERATION, f"{problem}; there are {', '.join(sorted(operations))}")
