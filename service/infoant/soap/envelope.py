"""Reads and writes SOAP 1.1 envelopes. Reading is lenient about style and strict about XML."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from lxml import etree
from lxml.etree import _Element as Element
from w3lib.encoding import html_body_declared_encoding, html_to_unicode, read_bom, resolve_encoding

from infoant.core.errors import UsageError
from infoant.core.text import shorten, xml_safe

SOAP_11 = "http://schemas.xmlsoap.org/soap/envelope/"
SOAP_12 = "http://www.w3.org/2003/05/soap-envelope"
CONTENT_TYPE = "text/xml; charset=utf-8"
MAX_ELEMENTS = 250_000
MAX_DEPTH = 32
MAX_ATTRIBUTES = 400_000
MAX_ATTRIBUTES_OF_ONE = 5000

_FEED_BYTES = 16 * 1024
_OUR_ACTORS = (None, "", "http://schemas.xmlsoap.org/soap/actor/next")
# Windows labels these gb2312, shift_jis and euc-kr, which have fewer characters.
_SUPERSETS = ("gbk", "gb18030", "cp932", "cp949")
_ENVELOPE_START = re.compile(r"<([\w.-]+:)?Envelope\b")
_UTF_7 = re.compile(r"""(?:^|encoding\s*=\s*["'])[\w-]*utf-?7""", re.IGNORECASE)
_ATTRIBUTE = re.compile(rb"""=[\s\0]*+["']""")
_ERRORS = etree.ErrorTypes
_CAUSES: dict[int, str] = {
    _ERRORS.ERR_DOCUMENT_EMPTY: "it does not start with an element",
    _ERRORS.ERR_DOCUMENT_END: "it is cut short, or goes on after the envelope",
    _ERRORS.ERR_TAG_NOT_FINISHED: "it is cut short",
    _ERRORS.ERR_GT_REQUIRED: "a tag is cut short",
    _ERRORS.ERR_TAG_NAME_MISMATCH: "a closing tag does not match its opening tag",
    _ERRORS.ERR_INVALID_CHAR: "a character that XML forbids, or bytes in the wrong encoding",
    _ERRORS.ERR_INVALID_ENCODING: "its bytes are not in the encoding that it declares",
    _ERRORS.ERR_UNSUPPORTED_ENCODING: "it declares an encoding that is not known",
    _ERRORS.NS_ERR_UNDEFINED_NAMESPACE: "a namespace prefix is not declared",
}


class BadEnvelope(UsageError):
    """A message is not an acceptable SOAP 1.1 envelope. `code` is the fault code to reply with."""

    def __init__(self, problem: str, code: str = "Client") -> None:
        super().__init__(problem)
        self.code = code


def local_name(element: Element) -> str:
    """Returns an element's tag without its namespace."""
    return str(element.tag).rpartition("}")[2]


def read_body(document: bytes, charset: str | None = None) -> Element:
    """Returns the Body's main element: a call, a reply or a fault. Raises BadEnvelope."""
    if not document.strip():
        raise BadEnvelope("the request is empty; POST a SOAP 1.1 envelope")
    elements = _parse(document, charset)
    envelope = next(elements)
    deque(elements, maxlen=0)  # parses the rest
    for header in envelope.iterfind(f"{{{SOAP_11}}}Header/*"):
        is_for_us = header.get(f"{{{SOAP_11}}}actor") in _OUR_ACTORS
        if is_for_us and header.get(f"{{{SOAP_11}}}mustUnderstand") in ("1", "true"):
            name = shorten(local_name(header), 60)
            raise BadEnvelope(f"the header {name} is not supported", "MustUnderstand")
    # rpc/encoded toolkits may put the values that a call refers to before it.
    parts = envelope.findall(f"{{{SOAP_11}}}Body/*")
    if not parts:
        raise BadEnvelope("the envelope has no Body, or an empty one")
    return next((part for part in parts if "id" not in part.attrib), parts[0])


def peek_operation(beginning: bytes, charset: str | None = None) -> str | None:
    """Returns the name of the operation that a request calls, if its first bytes show it."""
    with suppress(BadEnvelope):
        for element in _parse(beginning, charset):
            parent = element.getparent()
            if parent is not None and parent.tag == f"{{{SOAP_11}}}Body":
                return local_name(element)
    return None


def _parse(document: bytes, charset: str | None) -> Iterator[Element]:
    """Yields each element as it opens. The parser is fed in pieces, so a limit stops it early."""
    try:
        parser = etree.XMLPullParser(
            events=("start", "end"),
            encoding=_real_encoding(document, charset),
            resolve_entities=False,
            no_network=True,
            remove_comments=True,
            remove_pis=True,
            huge_tree=True,  # one element may hold a whole batch; the limits here are ours
        )
    except (LookupError, ValueError):
        raise BadEnvelope(f"the charset {shorten(str(charset), 40)} is not known") from None
    depth = elements = attributes = unparsed_attributes = 0
    document = document.lstrip(b" \t\r\n")
    for start in range(0, len(document) + _FEED_BYTES, _FEED_BYTES):
        piece = document[start : start + _FEED_BYTES]
        # Counted beforehand, since the parser takes a whole tag at once, however long.
        new = len(_ATTRIBUTE.findall(piece))
        attributes += new
        unparsed_attributes += new
        if attributes > MAX_ATTRIBUTES or unparsed_attributes > MAX_ATTRIBUTES_OF_ONE:
            raise BadEnvelope(
                f"over {MAX_ATTRIBUTES:,} attributes, or {MAX_ATTRIBUTES_OF_ONE:,} on one element"
            )
        failure = _feed(parser, piece)
        for event, element in parser.read_events():
            unparsed_attributes = 0
            if event == "end":
                depth -= 1
                continue
            if not elements:
                _check_root(element)
            depth += 1
            elements += 1
            if depth > MAX_DEPTH:
                raise BadEnvelope(f"elements are nested more than {MAX_DEPTH} deep")
            if elements > MAX_ELEMENTS:
                raise BadEnvelope(
                    f"more than {MAX_ELEMENTS:,} elements; infohashes takes 100,000 at most"
                )
            yield element
        if failure:
            raise failure


def _real_encoding(document: bytes, charset: str | None) -> str | None:
    """Returns the encoding to give lxml, or None to let it follow the document's own BOM or label.

    It differs from `charset` only where libxml2 would take that name otherwise than senders do.
    """
    if (charset or "").lower() in ("utf-16", "utf16"):  # the name does not give the byte order
        by_bom, _ = read_bom(document)
        is_big_endian = by_bom == "utf-16-be" or document.startswith(b"\0")
        return "UTF-16BE" if is_big_endian else "UTF-16LE"
    beginning = document[:200]
    # UTF-7 can spell "=" in other bytes, which would defeat the limit on attributes.
    if _UTF_7.search(charset or beginning.partition(b"?>")[0].decode("latin-1")):
        raise BadEnvelope("UTF-7 is not supported; send UTF-8")
    meant = (
        resolve_encoding(charset) if charset else html_body_declared_encoding(beginning.lstrip())
    )
    return meant if meant in _SUPERSETS else charset


def _feed(parser: "etree.XMLPullParser[Any]", piece: bytes) -> BadEnvelope | None:
    """Feeds the parser, and returns any syntax error. An empty piece ends the document."""
    try:
        if piece:
            parser.feed(piece)
        else:
            parser.close()
    except etree.XMLSyntaxError as error:
        # libxml2's own message quotes the text near the fault, which may be a password.
        line, column = error.position
        cause = _CAUSES.get(error.code, "a syntax error; are '<' and '&' in values escaped?")
        return BadEnvelope(f"not well-formed XML at line {line}, column {column}: {cause}")
    return None


def _check_root(root: Element) -> None:
    """Raises BadEnvelope unless the root is a SOAP 1.1 Envelope without a DOCTYPE."""
    if root.getroottree().docinfo.doctype:
        raise BadEnvelope("a SOAP message must not have a DOCTYPE")
    if root.tag == f"{{{SOAP_12}}}Envelope":
        raise BadEnvelope("this is SOAP 1.2; the service speaks SOAP 1.1", "VersionMismatch")
    if root.tag != f"{{{SOAP_11}}}Envelope":
        code = "VersionMismatch" if local_name(root) == "Envelope" else "Client"
        raise BadEnvelope(f"the root element is not an Envelope in the namespace {SOAP_11}", code)


def fault_in(element: Element) -> tuple[str, str] | None:
    """Returns the code and the text if `element` is a fault of SOAP 1.1 or 1.2."""
    if local_name(element) != "Fault":
        return None
    code = element.findtext("{*}faultcode") or element.findtext("{*}Code/{*}Value") or ""
    text = element.findtext("{*}faultstring") or element.findtext("{*}Reason/{*}Text") or ""
    return code.rpartition(":")[2], text


def reply_text(reply: bytes, content_type: str | None) -> str:
    """Returns a reply's body as text. A first byte of zero means UTF-16BE without a BOM."""
    return html_to_unicode("; charset=utf-16be" if reply[:1] == b"\0" else content_type, reply)[1]


def find_envelope(reply: str) -> Element | None:
    """Returns the envelope in a reply, even a malformed or a wrapped one.

    It is lenient because a fault that was missed would pass for a success.
    """
    start = _ENVELOPE_START.search(reply)
    if not start:
        return None
    parser = etree.XMLParser(recover=True, resolve_entities=False, no_network=True)
    return etree.fromstring(reply[start.start() :].encode(), parser)


def find_fault(envelope: Element) -> tuple[str, str] | None:
    """Returns the code and the text of the first fault in an envelope's Body."""
    return next(filter(None, map(fault_in, envelope.iterfind("{*}Body/*"))), None)


def write_call(namespace: str, operation: str, arguments: Mapping[str, object]) -> bytes:
    """Returns a document/literal request.

    A list repeats its element, a mapping nests, and None is left out.
    """
    envelope, body = _new_envelope()
    call = etree.SubElement(body, f"{{{namespace}}}{operation}", nsmap={None: namespace})
    _append(call, namespace, arguments)
    return etree.tostring(envelope, xml_declaration=True, encoding="UTF-8")


def write_fault(code: str, text: str) -> bytes:
    envelope, body = _new_envelope()
    fault = etree.SubElement(body, f"{{{SOAP_11}}}Fault")
    etree.SubElement(fault, "faultcode").text = f"soap:{code}"
    etree.SubElement(fault, "faultstring").text = xml_safe(text)
    return etree.tostring(envelope, xml_declaration=True, encoding="UTF-8")


def _new_envelope() -> tuple[Element, Element]:
    envelope = etree.Element(f"{{{SOAP_11}}}Envelope", nsmap={"soap": SOAP_11})
    return envelope, etree.SubElement(envelope, f"{{{SOAP_11}}}Body")


def _append(parent: Element, namespace: str, fields: Mapping[str, object]) -> None:
    for name, given in fields.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            if value is None:
                continue
            child = etree.SubElement(parent, f"{{{namespace}}}{name}")
            if isinstance(value, Mapping):
                _append(child, namespace, value)
            elif isinstance(value, bool):
                child.text = "true" if value else "false"
            else:
                child.text = xml_safe(str(value))
