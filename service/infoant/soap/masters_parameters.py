"""Matches the parameters in a master's WSDL with the callback's fields, by name."""

from collections.abc import Callable, Collection, Mapping
from operator import itemgetter
from typing import Any

from zeep import xsd
from zeep.xsd.valueobjects import ArrayValue

from infoant.core.errors import UsageError
from infoant.soap.types import COUNTS, PAGE_COUNTS, RECORD_COUNTS

Values = Mapping[str, Any]
Filler = Callable[[Values], Any]  # gives one parameter's value, as zeep takes it

SAMPLE: Values = {
    **dict.fromkeys(("sessionId", "status", *COUNTS, *PAGE_COUNTS, *RECORD_COUNTS), 0),
    **dict.fromkeys(("jobId", "message"), "text"),
    "failures": [dict.fromkeys(("item", "outcome", "reason"), "text")],
}

_TEXT_TYPES = (xsd.String,)
_NUMBER_TYPES = (xsd.Decimal, xsd.Float, xsd.Double, *_TEXT_TYPES)


class Parameters:
    """The mapping from the callback's fields to the input of a master's operation.

    `fill` builds zeep's arguments from the fields. `unfilled` names the parameters left empty.
    """

    def __init__(self, body: Any, fields: Collection[str]) -> None:
        """`body` is the element of the operation's input. Raises UsageError."""
        samples = {name: SAMPLE[name] for name in fields}
        is_complex = body is not None and isinstance(body.type, xsd.ComplexType)
        fillers = _fillers(body.type, samples, ()) if is_complex else {}
        if not fillers:
            raise UsageError(f"none of its parameters is named as one of {', '.join(fields)}")
        self.fill = _record(fillers)
        self.unfilled = [name for name, _ in body.type.elements if name not in fillers]


def _record(fillers: Mapping[str, Filler]) -> Filler:
    """Returns a filler for a complex value, given one for each member."""
    return lambda values: {name: fill(values) for name, fill in fillers.items()}


def _fillers(parent: Any, samples: Values, above: tuple[Any, ...]) -> dict[str, Filler]:
    """Returns a filler for each member of a complex type that one of our fields fits.

    `above` has the enclosing types, to stop recursion. Raises UsageError if no field fits a
    required member.
    """
    by_name = {_plain(field): field for field in samples}
    declared = (*parent.elements, *parent.attributes)
    members = {name: each for name, each in declared if isinstance(each, xsd.Element)}  # not `any`
    fields = {name: by_name.get(_plain(each.name or name)) for name, each in members.items()}
    # A field that is matched here is not offered to nested types: their `status` is not the job's.
    left = {field: samples[field] for field in samples if field not in fields.values()}
    fillers = {}
    for name, member in members.items():
        field = fields[name]
        try:
            if field and isinstance(samples[field], list):
                fillers[name] = _listed(field, member, samples[field][0])
            elif isinstance(member.type, xsd.ComplexType):
                own = {field: samples[field]} if field else {}
                fillers[name] = _wrapper(member, left | own, (*above, parent))
            elif field:
                fillers[name] = _simple(field, member, samples[field])
            else:
                raise _unknown(name, samples)
        except UsageError:
            if _is_required(member):
                raise
    return fillers


def _wrapper(member: Any, samples: Values, above: tuple[Any, ...]) -> Filler:
    """Returns a filler for a member that only groups others.

    An example is `result` in jobDone(result: {sessionId, status}).
    """
    is_single = not member.accepts_multiple and member.type not in above
    fillers = _fillers(member.type, samples, above) if is_single else {}
    if not fillers:
        raise _unknown(member.name, samples)
    return _record(fillers)


def _simple(field: str, member: Any, sample: object) -> Filler:
    """Returns a filler for a number or a text. Raises UsageError if the type cannot hold it."""
    kind = member.type
    allowed = _TEXT_TYPES if isinstance(sample, str) else _NUMBER_TYPES
    fits = isinstance(kind, allowed) or type(kind) in (xsd.AnyType, xsd.AnySimpleType)
    if not fits or (field == "status" and isinstance(kind, xsd.NonNegativeInteger)):
        raise _unfit(member, field)
    absent = 0 if _is_required(member) else None  # for the counts that a job does not have
    return lambda values: absent if values[field] is None else values[field]


def _listed(field: str, member: Any, sample: Values) -> Filler:
    """Returns a filler for the list of failures.

    The member is a repeated element, or a wrapper around one. Each entry is a record, or else just
    the item's text.
    """
    inner = member.type.elements if isinstance(member.type, xsd.ComplexType) else []
    is_wrapper = not member.accepts_multiple and len(inner) == 1
    name, each = inner[0] if is_wrapper else ("", member)
    kind = getattr(each, "restrict", None) or getattr(each, "type", None)  # in rpc/encoded, `any`
    fillers = isinstance(kind, xsd.ComplexType) and _fillers(kind, sample, (member.type,))
    if not (each.accepts_multiple and (fillers or isinstance(kind, _TEXT_TYPES))):
        raise _unfit(member, f"{field}, which is a list of texts or of {', '.join(sample)}")
    record: Filler = _record(fillers) if fillers else itemgetter("item")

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


def _unknown(name: str, samples: Values) -> UsageError:
    return UsageError(f"its parameter {name} is required, and is none of {', '.join(samples)}")


def _unfit(member: Any, field: str) -> UsageError:
    return UsageError(
        f"its parameter {member.name} has the type {member.type.name}, unfit for {field}"
    )


def _is_required(member: Any) -> bool:
    if isinstance(member, xsd.Attribute):
        return bool(member.required)
    return not (member.is_optional or getattr(member, "nillable", False))


def _plain(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()
