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
from infoant.core.settings import Settings
from infoant.core.settings.masters import setting_name
from infoant.core.text import shorten
from infoant.soap.addressing import add_addressing, addressing_namespace
from infoant.soap.envelope import CONTENT_TYPE
from infoant.soap.masters_parameters import SAMPLE, BadFields, Parameters, parameter_names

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

    def __init__(self) -> None:
        super().__init__()
        self._files: list[bytes] = []

    @property
    def documents(self) -> list[etree._Element]:
        """The files that zeep has read, as XML. zeep itself keeps no policies."""
        parser = etree.XMLParser(resolve_entities=False, recover=True)
        return [etree.fromstring(each, parser) for each in self._files]

    def load(self, url: str) -> bytes:
        if url.rstrip("/") == _ENCODING.rstrip("/"):
            return _ENCODING_SCHEMA.encode()
        if urlsplit(url).scheme in ("http", "https"):
            raise UsageError(
                f"it imports {masked(url)}; save that beside it, and put the file's "
                "name in the import"
            )
        self._files.append(Path(url).read_bytes().lstrip(b" \t\r\n"))
        return self._files[-1]


class MastersOperation:
    """The operation in a master's WSDL that receives callbacks."""

    def __init__(
        self,
        settings: Settings,
        fields: Collection[str],
        *,
        master: str,
        inherited: Collection[str],
    ) -> None:
        """Raises BadSetting. `fields` are those of ours that may be sent.

        The `inherited` settings come from the top level, where they may describe another master's
        WSDL. So they count only where this one has their names.
        """
        path = settings.callback_wsdl
        transport = _FilesOnly()
        try:
            operations = _operations_in(str(path), transport)
            name = settings.callback_operation.strip()
            if "callback_operation" in inherited and name.lower() not in map(str.lower, operations):
                name = ""
            self._operation = _choose(operations, name, setting_name("callback_operation", master))
            body = self._operation.input.body
            named = settings.callback_fields
            if "callback_fields" in inherited:
                named = {key: named[key] for key in named.keys() & parameter_names(body)}
            self._parameters = Parameters(body, fields, named)
            binding = self._operation.binding.name.localname
            self._addressing = addressing_namespace(transport.documents, binding)
            # This is a trial, since zeep finds some faults only when it writes.
            self.write(SAMPLE, "http://localhost/")
        except BadSetting:
            raise
        except BadFields as error:
            raise BadSetting(setting_name("callback_fields", master), str(error)) from None
        except Exception as error:  # zeep has no one error for a WSDL that it cannot use
            problem = f"{path}: {shorten(str(error), 500)}"
            raise BadSetting(setting_name("callback_wsdl", master), problem) from None
        unfilled = self._parameters.unfilled
        if unfilled:
            events.callback_unfilled(parameters=",".join(unfilled), master=master or None)

    def write(self, values: Mapping[str, Any], url: str) -> tuple[bytes, Mapping[str, str]]:
        """Returns the body and the headers of a callback to `url` with these values."""
        message = self._operation.create(**self._parameters.fill(values))
        soap_action = message.headers["SOAPAction"]
        if self._addressing:
            own_action = _addressing_action(self._operation)
            add_addressing(message.content, self._addressing, action=own_action, to=url)
            soap_action = f'"{own_action}"'  # A receiver refuses a call in which the two differ.
        action = quote(soap_action, f"{punctuation} ")
        headers = {"Content-Type": CONTENT_TYPE, "SOAPAction": action}
        if isinstance(self._operation.binding, Soap12Binding):
            headers = {"Content-Type": f"application/soap+xml; charset=utf-8; action={action}"}
        return etree.tostring(message.content, xml_declaration=True, encoding="UTF-8"), headers


def _addressing_action(operation: Any) -> str:
    """Returns an operation's action for WS-Addressing: the one stated, or else the default."""
    stated = operation.abstract.wsa_action or operation.soapaction
    if stated:
        return str(stated)
    port_type = operation.binding.port_name
    separator = ":" if port_type.namespace.startswith("urn:") else "/"
    message = operation.name + ("Request" if operation.abstract.output_message else "")
    return separator.join([port_type.namespace.rstrip("/"), port_type.localname, message])


def _operations_in(path: str, transport: _FilesOnly) -> dict[str, Any]:
    """Returns a WSDL's operations by name. SOAP 1.1 is preferred where both versions have one."""
    document = zeep.wsdl.Document(path, transport)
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


def _choose(operations: dict[str, Any], name: str, setting: str) -> Any:
    """Returns the named operation, in any letter case, or the only one. Raises BadSetting."""
    alike = [each for each in operations if not name or each.lower() == name.lower()]
    if name in operations or len(alike) == 1:
        return operations[name if name in operations else alike[0]]
    problem = f"the WSDL has no operation {name}" if name else "is needed to pick an operation"
    raise BadSetting(setting, f"{problem}; there are {', '.join(sorted(operations))}")
