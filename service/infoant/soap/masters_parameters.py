"""Matches the parameters in a master's WSDL with the callback's fields, by name."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from zeep import xsd
from zeep.xsd.valueobjects import ArrayValue

from infoant.errors import UsageError
from infoant.soap.types import COUNTS, PAGE_COUNTS

Values = Mapping[str, Any]
Filler = Callable[[Values], Any]  # gives one parameter's value, as zeep takes it

SAMPLE: Values = {
    **dict.fromkeys(("sessionId", "status", *COUNTS, *PAGE_COUNTS), 0),
    **dict.fromkeys(("jobId", "message"), "text"),
    "failures": [dict.fromkeys(("item", "outcome", "reason"), "text")],
}

_TEXT_TYPES = (xsd.String,)
_NUMBER_TYPES = (xsd.Decimal, xsd.Float, xsd.Double, *_TEXT_TYPES)


class Parameters:
    def __init__(self, body: Any, fields: Collection[str]) -> None:
        """`body` is the element of the operation's input. Raises UsageError."""
        samples = {name: SAMPLE[name] for name in fields}
        is_complex = body is not None and isinstance(body.type, xsd.ComplexType)
        if not (fill := is_complex and _members(body.type, samples, ())):
            raise UsageError(f"none of its parameters is named as one of {', '.join(fields)}")
        self.fill: Filler = fill


def _members(parent: Any, samples: Values, above: tuple[Any, ...]) -> Filler | None:
    """None if nothing within `parent` has the name of one of `samples`."""
    fillers, unfilled = {}, []
    for name, member in (*parent.elements, *parent.attributes):
        if filler := _parameter(name, member, samples, (*above, parent)):
            fillers[name] = filler
        elif _is_required(member):
            unfilled.append(name)
    if unfilled and (fillers or not above):
        raise UsageError(
            f"its parameter {unfilled[0]} is required, and is none of {', '.join(samples)}"
        )
    if not fillers:
        return None
    return lambda values: {name: fill(values) for name, fill in fillers.items()}


def _parameter(name: str, member: Any, samples: Values, above: tuple[Any, ...]) -> Filler | None:
    if (kind := getattr(member, "type", None)) is None or kind in above:  # `any`, or a cycle
        return None
    field = next((each for each in samples if _plain(each) == _plain(member.name or name)), None)
    if field and isinstance(samples[field], list):
        return _listed(field, member, samples[field][0])
    if isinstance(kind, xsd.ComplexType):  # a wrapper, as in jobDone(result: {status, ...})
        return _members(kind, samples, above)
    if not field:
        return None
    allowed = _TEXT_TYPES if isinstance(samples[field], str) else _NUMBER_TYPES
    if not (isinstance(kind, allowed) or type(kind) in (xsd.AnyType, xsd.AnySimpleType)):
        if _is_required(member):
            raise UsageError(f"its parameter {name} has the type {kind.name}, unfit for {field}")
        return None
    absent = 0 if _is_required(member) else None  # a job without pages
    return lambda values: absent if values[field] is None else values[field]


def _listed(field: str, member: Any, sample: Values) -> Filler | None:
    """A repeated element, or a wrapper around one. Each is a record, or else the item's text."""
    inner = member.type.elements if isinstance(member.type, xsd.ComplexType) else []
    is_wrapper = not member.accepts_multiple and len(inner) == 1
    name, each = inner[0] if is_wrapper else ("", member)
    if not each.accepts_multiple:
        return None
    kind = getattr(each, "restrict", None) or getattr(each, "type", None)  # in rpc/encoded, `any`
    if isinstance(kind, xsd.ComplexType):
        record = _members(kind, sample, (member.type,))
    else:
        record = (lambda values: values["item"]) if isinstance(kind, _TEXT_TYPES) else None
    if not record:
        return None

    def fill(values: Values) -> Any:
        most = None if each.max_occurs == "unbounded" else each.max_occurs
        # zeep refuses an empty list where the WSDL leaves out minOccurs="0".
        records = list(map(record, values[field][:most])) or xsd.SkipValue
        if not is_wrapper:
            return records
        wrapper = member.type([])
        if isinstance(wrapper, ArrayValue):  # of rpc/encoded
            wrapper = wrapper.as_value_object()
        wrapper[name] = records
        return wrapper

    return fill


def _is_required(member: Any) -> bool:
    if isinstance(member, xsd.Attribute):
        return bool(member.required)
    return not (member.is_optional or getattr(member, "nillable", False))


def _plain(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()
