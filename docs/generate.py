"""Writes the pages of the reference that the code already states: `make docs`."""

import ast
import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from logging import getLevelName
from pathlib import Path
from typing import Any

import click
from pydantic import BaseModel, SecretStr
from spyne import XmlAttribute

from infoant.catalogue import tables
from infoant.cli import main as infoant
from infoant.core import events
from infoant.core.settings import Settings
from infoant.core.settings.masters import MasterSettings
from infoant.core.settings.video import VideoMapping
from infoant.core.settings.watches import Watch
from infoant.jobs.ledger.outcomes import FAILURES, RETRYABLE
from infoant.jobs.work import Outcome
from infoant.profiles.fields import Field
from infoant.profiles.profile import Profile, Version
from infoant.soap import types
from infoant.soap.callback import CallbackService
from infoant.soap.operations import CrawlService
from infoant.videos.table import video
from infoant.web import monitoring

REFERENCE = Path(__file__).with_name("reference")

_NOTICE = "<!-- `make docs` writes this page from the code. Change the code, and not the page. -->"
# The heading above each setting that begins a group.
_SETTING_GROUPS = {
    "data_dir": "Service",
    "masters": "Access",
    "db_type": "Databases",
    "callback_detail": "Callbacks",
    "caches": "Fetching",
    "dht": "Peers",
    "max_files": "What is stored",
    "watch": "Keeping current",
    "max_queue": "Jobs and logs",
}

Blocks = Iterator[str]


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = ([str(cell).replace("|", "\\|") for cell in row] for row in rows)
    lines = [headings, ["---"] * len(headings), *cells]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def descriptions(owner: Any) -> dict[str, str]:
    """Returns the docstring that stands below each attribute of a class or a module."""
    body = ast.parse(inspect.getsource(owner)).body
    found = {}
    for statement, following in pairwise(body[0].body if inspect.isclass(owner) else body):
        if isinstance(statement, ast.Assign | ast.AnnAssign) and isinstance(following, ast.Expr):
            name = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            found[ast.unparse(name)] = " ".join(ast.literal_eval(following.value).split())
    return found


def keys_of(model: type[BaseModel]) -> str:
    return table(["Key", "Meaning"], ((f"`{k}`", text) for k, text in descriptions(model).items()))


def default_of(name: str) -> str:
    field = Settings.model_fields[name]
    value = None if field.default_factory else field.default
    if isinstance(value, SecretStr):
        value = value.get_secret_value()
    if isinstance(value, bool):
        value = str(value).lower()
    if isinstance(value, tuple):
        return ", ".join(f"`{each}`" for each in value)
    return "" if value in (None, "", {}) else f"`{value}`"


def settings_page() -> Blocks:
    yield "# Settings"
    yield (
        "Each setting is a key of `infoant.toml`, or an environment variable with the same name in "
        "capitals after `INFOANT_`. The environment wins, and there a list is parted by commas. "
        "A bad value stops start-up, and is named. Restart the service after a change."
    )
    yield (
        "The file is the one that `INFOANT_CONFIG` names, or else `infoant.toml` in the current "
        "folder, or else in the user's configuration folder (`~/.config/infoant` on Linux). In "
        "TOML, all that follows a heading such as `[video]` belongs to it, so put headings last."
    )
    yield (
        "`HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY`, `NO_PROXY` and `REQUESTS_CA_BUNDLE` apply to "
        "fetches, callbacks and the web hook. A proxy's address starts with `http://`, `https://`, "
        "`socks5://` or `socks5h://`. The system's own proxy settings are not read."
    )
    meanings = descriptions(Settings)
    groups: dict[str, list[list[str]]] = {}
    for name in Settings.model_fields:
        if name in _SETTING_GROUPS:
            rows = groups[_SETTING_GROUPS[name]] = []
        rows.append([f"`{name}`<br>`INFOANT_{name.upper()}`", default_of(name), meanings[name]])
    for heading, rows in groups.items():
        yield f"## {heading}"
        yield table(["Key and variable", "Default", "Meaning"], rows)
    yield "## [master.NAME]"
    shared = MasterSettings.model_fields.keys() - descriptions(MasterSettings).keys()
    names = ", ".join(f"`{each}`" for each in sorted(shared))
    yield (
        f"A name from `tokens` may set its own {names}, "
        'and the keys below. What it does not set comes from the top level. `table_prefix = ""`, '
        '`callback_wsdl = ""` and `video = false` turn off what the top level sets.'
    )
    yield keys_of(MasterSettings)
    yield from ("## [video]", keys_of(VideoMapping), "## [[watch]]", keys_of(Watch))


def commands_page() -> Blocks:
    yield "# Commands"
    yield (
        "Results go to stdout, and logs and progress to stderr. The exit code is 0 for success, 1 "
        "when the work failed, and 2 for bad usage or settings."
    )
    yield (
        "`--db` takes an embedded catalogue's name, or a URL such as `sqlite:///copy.sqlite3` or "
        "`postgresql://user:password@host/name`, with `mssql://` and `mysql://` likewise. In a "
        "password, write `@`, `/` and `%` as `%40`, `%2F` and `%25`. The variable `INFOANT_DB` "
        "stands in for `--db`, and keeps the password out of the process list."
    )
    yield from subcommands(infoant, click.Context(infoant, info_name="infoant", terminal_width=96))


def subcommands(group: click.Group, parent: click.Context) -> Blocks:
    for name in group.list_commands(parent):
        command = group.get_command(parent, name)
        context = click.Context(command, info_name=name, parent=parent)
        yield f"## {context.command_path.removeprefix('infoant ')}"
        yield f"```text\n{command.get_help(context)}\n```"
        if isinstance(command, click.Group):
            yield from subcommands(command, context)


def fields_of(record: Any) -> str:
    """Returns a complex type's fields as a sentence, each with its schema type."""
    return ", ".join(f"`{name}` ({type_of(kind)})" for name, kind in record._type_info.items())


def type_of(kind: Any) -> str:
    if issubclass(kind, XmlAttribute):
        return f"attribute, {type_of(kind.type)}"
    return kind.get_type_name() + (", repeated" if kind.Attributes.max_occurs > 1 else "")


def operations_of(service: Any) -> Blocks:
    for name, method in service.public_methods.items():
        yield f"### {name}"
        text = re.sub(r"(?<!\n)\n(?!\n)", " ", inspect.cleandoc(method.doc))
        yield re.sub(r"(?m)^((?:[a-z]\w+, )*[a-z]\w+):", r"**\1**:", text)
        if method.in_message._type_info:
            yield f"Parameters: {fields_of(method.in_message)}."
        for kind in method.out_message._type_info.values():
            yield f"Result: {type_of(kind)}."


def soap_page() -> Blocks:
    yield "# SOAP"
    yield (
        f"The service speaks SOAP 1.1, document/literal wrapped, in the namespace "
        f"`{types.NAMESPACE}`, at `/soap`. Its WSDL is at `/soap?wsdl` and in "
        "[wsdl/infoant.wsdl](../../wsdl/infoant.wsdl). The 2010 addresses "
        "`/netvideo/bokecc/vinfoant/run` and `/netvideo/bokecc/vinfoant/version` serve the same."
    )
    yield (
        "Send requests as `text/xml`, without compression or MTOM. Parameters may come in any "
        "order or letter case, unqualified, or rpc/encoded. An unknown parameter is a fault. A "
        ".NET client sends an optional number only when its `...Specified` flag is true."
    )
    yield (
        "With [tokens](../tasks/add-a-master.md), send a name and token by HTTP Basic. A call "
        "without them gets HTTP 401. A caller with a wrong token or address "
        "gets -1 from `run` and `discover`, and otherwise the fault `Client.AccessDenied`. "
        "After the fault `Server` or `Server.Busy`, send the request again later. "
        "[Jobs](jobs.md) says what a repeated request does."
    )
    yield "## Operations"
    yield from operations_of(CrawlService)
    yield "## Types"
    for record in (types.JobStatus, types.ItemResult, types.Torrent, types.DatabaseCheck):
        yield f"**{record.get_type_name()}**: {fields_of(record)}."
    yield "## The callback"
    yield (
        "A master implements [wsdl/callback.wsdl](../../wsdl/callback.wsdl), in the namespace "
        f"`{types.CALLBACK_NAMESPACE}`, or [its own WSDL](../tasks/fit-an-existing-master.md)."
    )
    yield from operations_of(CallbackService)
    yield "## Outcomes"
    statuses = ", ".join(map(str, dict.fromkeys(FAILURES.values())))
    yield (
        "Every item ends in exactly one outcome. A job's status is 0 when every item's is, and "
        f"otherwise the first of {statuses} that occurs."
    )
    meanings = descriptions(Outcome)
    yield table(
        ["Outcome", "Status", "Retryable", "Meaning"],
        (
            [f"`{each}`", FAILURES.get(each, 0), "yes" * (each in RETRYABLE), meanings[each.name]]
            for each in Outcome
        ),
    )


def tables_page() -> Blocks:
    yield "# Tables"
    yield (
        "The tables are made on first use, and are the same on every database. Read them with "
        "SQL. Times are UTC. Text is Unicode, and is cut at 2,000 UTF-16 units except within JSON. "
        "Tables whose names start with `infoant_` are the service's own, and `infoant_version` "
        "holds the schema's version."
    )
    for each in (*tables.metadata.tables.values(), video):
        if "doc" in each.info:
            yield from (f"## {each.name}", each.info["doc"])
            yield table(
                ["Column", "Type", "Meaning"],
                (
                    [
                        f"`{column.name}`",
                        f"{column.type}{', key' * column.primary_key}".lower(),
                        column.doc or "",
                    ]
                    for column in each.columns
                ),
            )


def profiles_page() -> Blocks:
    yield "# Profile keys"
    yield (
        "A file of profiles has a list under `profiles`. The guides show one for "
        "[videos](../guides/connect-a-master.md) and one for [records](../guides/crawl-a-site.md), "
        "and [Pages and videos](pages.md) says how values are read. A regular expression, or an "
        "XPath that searches the page in a predicate, times out after 2 s."
    )
    for model in (Profile, Version, Field):
        yield from (f"## A {model.__name__.lower()}", keys_of(model))


def events_page() -> Blocks:
    yield "# Log events and metrics"
    yield "## Log events"
    yield (
        "Each event is one line on stderr, with the job's `sessionId` and its own fields. A value "
        "with spaces or control characters is quoted as a JSON string. Some events also "
        "[notify a person](../tasks/run-as-a-service.md#logs-and-notifications)."
    )
    meanings = descriptions(events)
    declared = {key: each for key, each in vars(events).items() if isinstance(each, events.Event)}
    yield table(
        ["Event", "Level", "Meaning"],
        sorted(
            [f"`{each.name}`", getLevelName(each.level) + ", notifies" * each.notify, meanings[key]]
            for key, each in declared.items()
        ),
    )
    yield "## Metrics"
    yield "They come from the ledger, so every worker gives the same, and they outlive restarts."
    counters = (
        (f"infoant_{name}_total{{{label}}}", f"{meaning}: {', '.join(values)}")
        for name, (meaning, label, values) in monitoring.COUNTERS.items()
    )
    labelled = (
        (f"{name}{{{label}}}", meaning)
        for name, meaning, label in monitoring.LABELLED_GAUGES.values()
    )
    metrics = (
        *counters,
        *monitoring.GAUGES.values(),
        *labelled,
        *monitoring.CLUSTER_GAUGES.values(),
    )
    yield table(["Metric", "Meaning"], ((f"`{name}`", meaning) for name, meaning in metrics))


_PAGES: dict[str, Callable[[], Blocks]] = {
    "commands.md": commands_page,
    "events.md": events_page,
    "profiles.md": profiles_page,
    "settings.md": settings_page,
    "soap.md": soap_page,
    "tables.md": tables_page,
}


def generated_pages() -> dict[Path, str]:
    """Returns the text that each generated file should have."""
    return {
        REFERENCE / name: "\n\n".join([_NOTICE, *page()]) + "\n" for name, page in _PAGES.items()
    }


if __name__ == "__main__":
    for path, text in generated_pages().items():
        path.write_text(text, encoding="utf-8")
