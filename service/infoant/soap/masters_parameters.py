"""Matches the parameters in a master's WSDL with the callback's fields.

A parameter gets the field that `callback_fields` gives it, or else the field of its own name.
"""

from collections.abc import Callable, Collection, Mapping
from operator import itemgetter
from typing import Any

from zeep import xsd
from zeep.xsd.valueobjects import ArrayValue

from infoant.core.errors import InfoantError, UsageError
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


_ESSENTIAL = ("sessionId", "status")
_HOW_TO_NAME = 'name the parameters in callback_fields, as in { in0 = "sessionId", in1 = "status" }'


class BadFields(InfoantError):
    """`callback_fields` does not fit the operation."""


class Parameters:
    """The mapping from the callback's fields to the input of a master's operation.

    `fill` builds zeep's arguments from the fields. `unfilled` names the parameters left empty.
    """

    def __init__(self, body: Any, fields: Collection[str], named: Mapping[str, str]) -> None:
        """`body` is the element of the operation's input, and `named` is `callback_fields`.

        Raises UsageError and BadFields.
        """
        self._samples = {name: SAMPLE[name] for name in fields}
        self._named = _checked(named, parameter_names(body), fields)
        fillers = self._fillers(body.type, self._samples, ()) if _members(body) else {}
        self.fill = _record(fillers)
        # A parameter that is left out reads as 0 in .NET, so every job would seem to succeed.
        sent = _NotingReads(SAMPLE)
        self.fill(sent)
        lacking = " or ".join(each for each in _ESSENTIAL if each not in sent.read)
        if lacking:
            raise UsageError(
                f"none of its parameters ({', '.join(_members(body))}) takes {lacking}; "
                + _HOW_TO_NAME
            )
        self.unfilled = [name for name, _ in body.type.elements if name not in fillers]

    def _fillers(self, parent: Any, samples: Values, above: tuple[Any, ...]) -> dict[str, Filler]:
        """Returns a filler for each member of a complex type that one of our fields fits.

        `above` has the enclosing types, to stop recursion.
        """
        members = _members_of(parent)
        named = {name: self._named.get(each.name or name) for name, each in members.items()}
        # A field that the operator has given to one parameter goes to no other by its name.
        free = [field for field in samples if field not in self._named.values()]
        fields = {
            name: named[name] or _field_called(each.name or name, free)
            for name, each in members.items()
        }
        # A field that is matched here is not offered to nested types: their `status` is another.
        left = {field: samples[field] for field in samples if field not in fields.values()}
        fillers = {}
        for name, member in members.items():
            try:
                fillers[name] = self._filler(member, fields[name], left, (*above, parent))
            except UsageError as error:
                if named[name]:
                    raise BadFields(str(error)) from None
                if _is_required(member):
                    raise
        return fillers

    def _filler(
        self, member: Any, field: str | None, left: Values, above: tuple[Any, ...]
    ) -> Filler:
        """Returns the filler for one member. Raises UsageError if there is none."""
        if field and isinstance(SAMPLE[field], list):
            return _listed(field, member, SAMPLE[field][0])
        if not isinstance(member.type, xsd.ComplexType):
            if not field:
                raise _unknown(member.name, self._samples)
            return _simple(field, member, SAMPLE[field])
        # The member only groups others, as `result` does in jobDone(result: {sessionId, status}).
        is_single = not member.accepts_multiple and member.type not in above
        offered = {**left, field: SAMPLE[field]} if field else left
        fillers = self._fillers(member.type, offered, above) if is_single else {}
        if not fillers:
            raise _unknown(member.name, self._samples)
        return _record(fillers)


class _NotingReads(dict[str, Any]):
    """The callback's values, with a note in `read` of each field that is asked for."""

    def __init__(self, values: Values) -> None:
        super().__init__(values)
        self.read: set[str] = set()

    def __getitem__(self, field: str) -> Any:
        self.read.add(field)
        return super().__getitem__(field)


def parameter_names(element: Any, above: tuple[Any, ...] = ()) -> set[str]:
    """Returns the names of all parameters within an operation's input, however deep."""
    names = set()
    for name, member in _members(element).items():
        names.add(member.name or name)
        if member.type not in above:
            names |= parameter_names(member, (*above, member.type))
    return names


def _checked(
    named: Mapping[str, str], parameters: Collection[str], fields: Collection[str]
) -> dict[str, str]:
    """Returns `callback_fields` with both sides as they are really spelt. Raises BadFields."""
    checked = {}
    for parameter, field in named.items():
        theirs = parameter if parameter in parameters else _field_called(parameter, parameters)
        ours = _field_called(field, fields)
        if not theirs:
            there = ", ".join(sorted(parameters))
            raise BadFields(f"the operation has no parameter {parameter}; it has {there}")
        if not ours:
            raise BadFields(f"{parameter}: {field} is none of the fields {', '.join(fields)}")
        checked[theirs] = ours
    return checked


def _members(element: Any) -> dict[str, Any]:
    """Returns the members of an element's type by name. A simple type has none."""
    is_complex = element is not None and isinstance(element.type, xsd.ComplexType)
    return _members_of(element.type) if is_complex else {}


def _members_of(complex_type: Any) -> dict[str, Any]:
    declared = (*complex_type.elements, *complex_type.attributes)
    return {name: each for name, each in declared if isinstance(each, xsd.Element)}  # not `any`


def _field_called(name: str, fields: Collection[str]) -> str | None:
    """Returns the field with this name, whatever its case, underscores and hyphens."""
    return next((field for field in fields if _plain(field) == _plain(name)), None)


def _record(fillers: Mapping[str, Filler]) -> Filler:
    """Returns a filler for a complex value, given one for each member."""
    return lambda values: {name: fill(values) for name, fill in fillers.items()}


def _entry_fillers(kind: Any, sample: Values) -> dict[str, Filler]:
    """Returns a filler for each member of a failure's record that is named as one of its fields."""
    fillers = {}
    for name, member in _members_of(kind).items():
        field = _field_called(member.name or name, sample)
        try:
            if not field:
                raise _unknown(name, sample)
            fillers[name] = _simple(field, member, sample[field])
        except UsageError:
            if _is_required(member):
                raise
    return fillers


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
    fillers = isinstance(kind, xsd.ComplexType) and _entry_fillers(kind, sample)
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
    problem = f"its parameter {name} is required, and is none of {', '.join(samples)}"
    return UsageError(f"{problem}; {_HOW_TO_NAME}")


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
