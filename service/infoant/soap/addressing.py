"""WS-Addressing: whether a master's WSDL asks for it, and the headers that a callback then has."""

import uuid
from collections.abc import Iterator, Sequence

from lxml import etree
from lxml.builder import ElementMaker
from lxml.etree import _Element as Element

_WSDL = "{http://schemas.xmlsoap.org/wsdl/}"
_W3C = "http://www.w3.org/2005/08/addressing"
_SUBMISSION = "http://schemas.xmlsoap.org/ws/2004/08/addressing"  # WCF still offers this version
# The elements by which a WSDL asks for the headers, each with the namespace that they then have.
_ASKS_FOR = {
    "{http://www.w3.org/2006/05/addressing/wsdl}UsingAddressing": _W3C,
    "{http://www.w3.org/2007/05/addressing/metadata}Addressing": _W3C,
    f"{{{_SUBMISSION}/policy}}UsingAddressing": _SUBMISSION,
}
# The address that means "answer on this connection".
_ANONYMOUS = {_W3C: f"{_W3C}/anonymous", _SUBMISSION: f"{_SUBMISSION}/role/anonymous"}


def addressing_namespace(documents: Sequence[Element], binding: str) -> str | None:
    """Returns the version of WS-Addressing that a binding asks for, as its namespace, or None.

    `documents` are the WSDL and its imports. An `Action` attribute alone asks for nothing, since
    WCF and JAX-WS write one into every WSDL.
    """
    for document in documents:
        bindings = document.iter(f"{_WSDL}binding")
        ports = document.iter(f"{_WSDL}port")
        subjects = [each for each in bindings if each.get("name") == binding]
        subjects += [each for each in ports if each.get("binding", "").split(":")[-1] == binding]
        for subject in subjects:
            for holder in (subject, *_policies_of(subject, documents)):
                for element in holder.iter(*_ASKS_FOR):
                    return _ASKS_FOR[str(element.tag)]
    return None


def _policies_of(subject: Element, documents: Sequence[Element]) -> Iterator[Element]:
    """Yields the WS-Policy elements that a binding or a port refers to."""
    references = [each.get("URI", "") for each in subject.iter("{*}PolicyReference")]
    references += _attribute(subject, "PolicyURIs").split()
    ids = {each.rpartition("#")[2] for each in references}
    for document in documents:
        for policy in document.iter("{*}Policy"):
            if (_attribute(policy, "Id") or policy.get("Name")) in ids:
                yield policy


def _attribute(element: Element, name: str) -> str:
    """Returns an attribute's value, whatever its namespace, or ""."""
    values = (value for key, value in element.items() if etree.QName(key).localname == name)
    return next(values, "")


def add_addressing(envelope: Element, namespace: str, *, action: str, to: str) -> None:
    """Adds the headers to a SOAP envelope."""
    header_tag = etree.QName(etree.QName(envelope).namespace, "Header")
    header = envelope.find(header_tag.text)
    if header is None:
        header = etree.Element(header_tag)
        envelope.insert(0, header)
    make = ElementMaker(namespace=namespace, nsmap={"wsa": namespace})
    header.append(make.Action(action))
    header.append(make.MessageID(uuid.uuid4().urn))
    header.append(make.ReplyTo(make.Address(_ANONYMOUS[namespace])))
    header.append(make.To(to))
