"""The base class of request models, from which every interface derives its parameters.

A model declares each field once: its default, its validation and a `Parameter` that describes it.
SOAP, the commands and the web pages name the fields in their own ways, and pass that naming to
`RequestModel.read`, so that an error uses the name that the caller typed.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from infoant.core.errors import BadParameter

Naming = Callable[[str], str]  # from a field's name to its name in one interface


class Input(Enum):
    """The kinds of value that a parameter can take. Each interface maps them to its own types."""

    TEXT = auto()
    TEXTS = auto()
    FLAG = auto()
    YES_OR_NO = auto()  # a flag that may be left out, for either
    NUMBER = auto()
    LIMIT = auto()  # a number that may be left out, for no limit
    PAGING = auto()  # a number that selects a page of results, and that SOAP may leave out
    SIZE = auto()
    DATE = auto()


@dataclass(frozen=True)
class Parameter:
    """Describes a field for the interfaces. It goes into the field's `Annotated` type."""

    input: Input
    caption: str = ""  # the label in the console's form
    help: str = ""  # the text in the command's --help
    metavar: str = "N"  # the placeholder in the command's --help
    example: str = ""  # the placeholder in the console's form
    choices: Sequence[str] = ()
    bounds: tuple[int, int | None] = (0, None)  # the numbers that the command accepts
    other_flags: Sequence[str] = ()  # more names for the command's option


def soap_name(field: str) -> str:
    """Returns a field's name in the WSDL, such as `minSize` for `min_size`."""
    return to_camel(field)


class RequestModel(BaseModel):
    """A request whose fields have been validated."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        """Returns the description of each field, in the order of their declaration."""
        return {
            name: each
            for name, field in cls.model_fields.items()
            for each in field.metadata
            if isinstance(each, Parameter)
        }

    @classmethod
    def read(cls, values: Mapping[str, object], name_of: Naming) -> Self:
        """Returns the request with these values, which are keyed by field name.

        A value that is None or blank takes the field's default. Raises BadParameter for the first
        invalid value, under the name that `name_of` gives its field.
        """
        given = {name: value for name, value in values.items() if not _is_blank(value)}
        try:
            return cls.model_validate(given)
        except ValidationError as invalid:
            error = invalid.errors()[0]
            problem = error["msg"].removeprefix("Value error, ")
            raise BadParameter(name_of(str(error["loc"][0])), problem) from None


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def whole_number(text: str) -> int:
    """Returns the integer that the text spells. Raises ValueError."""
    if not re.fullmatch(r"-?\d{1,18}", text.strip()):
        raise ValueError("is not a whole number")
    return int(text)


def _not_negative(value: object) -> object:
    if isinstance(value, str):
        value = whole_number(value)
    if isinstance(value, int | float) and value < 0:
        raise ValueError("is negative")
    return value


def _one_or_more(value: object) -> object:
    return [value] if isinstance(value, str) else value


NotNegative = Annotated[int, BeforeValidator(_not_negative)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_one_or_more)]
