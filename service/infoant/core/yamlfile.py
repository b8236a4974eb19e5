"""Reads the YAML files that operators write, with errors that give the place."""

from collections.abc import Hashable, Sequence
from importlib.resources.abc import Traversable
from typing import Any

import yaml
from pydantic import ValidationError

from infoant.core.errors import BadParameter


class _Loader(yaml.SafeLoader):
    """A safe loader that refuses a key which is given twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        """Builds a mapping.

        PyYAML would let the second of two equal keys silently replace the first.
        """
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"{key.value} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


class _TextLoader(_Loader):
    """Leaves `no`, `007` and `1.10` as they are written, for a model to convert or not."""

    yaml_implicit_resolvers = {}  # noqa: RUF012


def read_yaml(source: Traversable, *, as_text: bool = False) -> dict[str, Any]:
    """Parses a YAML file.

    Raises ValueError, whose message never quotes the file, since that may hold a password.
    """
    try:
        document = yaml.load(source.read_bytes(), _TextLoader if as_text else _Loader)
    except OSError as error:
        raise ValueError(error.strerror) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise ValueError(f"line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("is not UTF-8 text; save it as UTF-8") from None
    if not isinstance(document, dict):
        raise ValueError("is empty, or is not a YAML mapping of `name: value`")
    return document


def first_problem(invalid: ValidationError) -> str:
    error = invalid.errors()[0]
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in error["loc"])
    place = "".join(steps).lstrip(".").removesuffix(".[key]")
    problem = "is not known here" if error["type"] == "extra_forbidden" else error["msg"]
    return f"{place}: {problem.removeprefix('Value error, ')}"


_MAX_OFFSET = 2**31 - 1


def one_of(parameter: str, value: str, choices: Sequence[str]) -> str:
    value = value.strip().lower()
    if value and value not in choices:
        raise BadParameter(parameter, f"must be empty or one of {', '.join(choices)}")
    return value


def page(offset: int | None, limit: int | None, *, usual: int, most: int) -> tuple[int, int]:
    for parameter, value, largest in (("offset", offset, _MAX_OFFSET), ("limit", limit, most)):
        if value and value < 0:
            raise BadParameter(parameter, "is negative")
        if value and value > largest:  # a shorter page than was asked for would pass for the last
            raise BadParameter(parameter, f"is more than {largest:,}")
    return offset or 0, limit or usual
