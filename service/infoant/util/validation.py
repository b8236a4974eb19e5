"""Checks the parameters by which callers pick from a list and page through it."""

from collections.abc import Sequence

from infoant.errors import BadParameter

_MAX_OFFSET = 2**31 - 1


def one_of(parameter: str, value: str, choices: Sequence[str]) -> str:
    if (value := value.strip().lower()) and value not in choices:
        raise BadParameter(parameter, f"must be empty or one of {', '.join(choices)}")
    return value


def page(offset: int | None, limit: int | None, *, usual: int, most: int) -> tuple[int, int]:
    for parameter, value, largest in (("offset", offset, _MAX_OFFSET), ("limit", limit, most)):
        if value and value < 0:
            raise BadParameter(parameter, "is negative")
        if value and value > largest:  # a shorter page than was asked for would pass for the last
            raise BadParameter(parameter, f"is more than {largest:,}")
    return offset or 0, limit or usual
