"""Reads a call's arguments by its operation's signature, in any of the styles that clients use.

spyne's own reader is no help here: it silently drops what it does not expect.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeVar

from lxml.etree import _Element as Element
from spyne import Boolean, Integer

from infoant.core.errors import BadParameter
from infoant.core.request_model import Input, RequestModel, soap_name
from infoant.core.text import shorten
from infoant.soap.envelope import local_name
from infoant.soap.types import Flag, Int, OptionalInt, OptionalLong, Text, Texts

Model = TypeVar("Model", bound=RequestModel)

_SCHEMA_TYPES = {
    Input.TEXT: Text,
    Input.TEXTS: Texts,
    Input.FLAG: Flag,
    Input.YES_OR_NO: Flag,
    Input.NUMBER: Int,
    Input.LIMIT: OptionalInt,
    Input.PAGING: OptionalInt,
    Input.SIZE: OptionalLong,
    Input.DATE: Text,
}
_INTEGER = re.compile(r"[+-]?0*[0-9]{1,19}")
_POSITIONAL = re.compile(r"v([1-9][0-9]?)")  # SOAPpy's names for unnamed arguments
_MAX_TEXT = 4096
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
_BITS = {"int": 32, "long": 64}
# A toolkit may leave out a port that means nothing for the embedded catalogue.
_DEFAULTS = {"dbport": 0}


def parameters_of(model: type[RequestModel], *fields: str) -> dict[str, Any]:
    """Returns the schema type of each field of a model, or of those named, by its WSDL name."""
    parameters = model.parameters()
    return {soap_name(each): _SCHEMA_TYPES[parameters[each].input] for each in fields or parameters}


def read_request(model: type[Model], arguments: Mapping[str, Any]) -> Model:
    """Returns the request that a call's arguments make. Raises BadParameter."""
    values = {field: arguments[soap_name(field)] for field in model.model_fields}
    return model.read(values, soap_name)


def read_arguments(call: Element, signature: Mapping[str, Any]) -> dict[str, Any]:
    """Returns each parameter's value: a list, a text, a bool, an int, or None.

    Raises BadParameter.
    """
    names = {name.lower(): name for name in signature}
    shared = {each.get("id"): each for each in call.xpath("/*/*/descendant::*[@id]")}
    given: defaultdict[str, list[str]] = defaultdict(list)
    for element in call:
        written = local_name(element)
        name = names.get(written.lower()) or _by_position(written, list(signature))
        if name is None:
            known = ", ".join(signature) or "nothing"
            raise BadParameter(
                shorten(written, 40), f"is not a parameter; {local_name(call)} takes {known}"
            )
        value = _resolve(element, shared, name)
        members = list(value) if len(value) and _repeats(signature[name]) else [value]
        for member in members:  # an rpc/encoded array wraps its values
            given[name] += _text(_resolve(member, shared, name), name)
    return {name: _convert(name, kind, given[name]) for name, kind in signature.items()}


def _by_position(written: str, names: list[str]) -> str | None:
    """Returns the parameter that a positional name such as `v3` stands for, if any."""
    match = _POSITIONAL.fullmatch(written)
    return names[int(match[1]) - 1] if match and int(match[1]) <= len(names) else None


def _resolve(element: Element, shared: dict[str, Element], name: str) -> Element:
    """Follows an rpc/encoded `href` to the value that it stands for."""
    reference = element.get("href")
    if reference is None:
        return element
    target = shared.get(reference.removeprefix("#"))
    if target is None:
        raise BadParameter(name, "refers to a value that is not in the request")
    if len(target) or len(target.text or "") > _MAX_TEXT:
        # A large value may be used only once, since many copies of it would fill the memory.
        del shared[reference.removeprefix("#")]
    return target


def _text(element: Element, name: str) -> list[str]:
    if len(element):
        raise BadParameter(name, "holds elements, where text is expected")
    return [element.text] if element.text else []


def _repeats(kind: Any) -> bool:
    return bool(kind.Attributes.max_occurs > 1)


def _convert(name: str, kind: Any, texts: list[str]) -> Any:
    """Returns a parameter's texts as the Python value for its schema type."""
    if _repeats(kind) and issubclass(kind, Integer):
        return [_integer(name, kind, each.strip()) for each in texts if each.strip()]
    if _repeats(kind):
        return texts
    if len(texts) > 1:
        raise BadParameter(name, "is given more than once")
    text = texts[0] if texts else ""
    if len(text) > _MAX_TEXT:
        raise BadParameter(name, f"is longer than {_MAX_TEXT:,} characters")
    if issubclass(kind, Boolean):
        flag = _FLAGS.get(text.strip().lower())
        if flag is None and text.strip():
            raise BadParameter(name, "must be true or false")
        return flag
    if not issubclass(kind, Integer):
        return text
    text = text.strip()
    if not text:
        if kind.Attributes.min_occurs and name not in _DEFAULTS:
            raise BadParameter(name, "is missing")
        return _DEFAULTS.get(name)
    return _integer(name, kind, text)


def _integer(name: str, kind: Any, text: str) -> int:
    bits = _BITS[kind.get_type_name()]
    # The value is not repeated: a client that mixed up its arguments may have sent a password.
    if not (
        len(text) <= _MAX_TEXT
        and _INTEGER.fullmatch(text)
        and -(2 ** (bits - 1)) <= int(text) < 2 ** (bits - 1)
    ):
        raise BadParameter(name, f"is not a whole number of {bits} bits")
    return int(text)
