"""Derives a command's options, and the names in its errors, from a request model."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from infoant.core.request_model import Input, Parameter, RequestModel

Command = TypeVar("Command", bound=Callable[..., None])

# The fields that the commands take as positional arguments.
_ARGUMENTS = {"query": "WORDS", "start_urls": "URL_OR_FILE"}


def option_name(field: str) -> str:
    """Returns a field's name on the command line, such as `--min-size` for `min_size`."""
    return _ARGUMENTS.get(field) or "--" + field.replace("_", "-")


def model_options(model: type[RequestModel], fields: Iterable[str]) -> Callable[[Command], Command]:
    """Returns a decorator that gives a command an option for each of these fields."""
    parameters = model.parameters()
    options = [
        _option(field, parameters[field], model.model_fields[field].default) for field in fields
    ]

    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _option(field: str, parameter: Parameter, default: object) -> Callable[[Command], Command]:
    settings: dict[str, Any] = {"metavar": parameter.metavar}
    name = option_name(field)
    match parameter.input:
        case Input.FLAG if default:
            settings = {"default": True}
            name = f"{name}/--no-{name.removeprefix('--')}"
        case Input.FLAG:
            settings = {"is_flag": True}
        case Input.YES_OR_NO:
            settings = {"default": None}
            name = f"{name}/--un{name.removeprefix('--')}"
        case Input.TEXTS:
            settings["multiple"] = True
        case Input.NUMBER | Input.PAGING | Input.LIMIT:
            settings["type"] = click.IntRange(*parameter.bounds)
            settings["default"] = default
            settings["show_default"] = True
    help_text = f"{parameter.help} {', '.join(parameter.choices)}".strip()
    return click.option(name, *parameter.other_flags, field, help=help_text, **settings)
