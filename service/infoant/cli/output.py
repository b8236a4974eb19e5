"""Results for people and for programs. Outside text is never taken for markup or an escape code."""

import csv
import io
import json
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta

import click
from rich import box
from rich.console import Console
from rich.live import Live
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TimeRemainingColumn,
)
from rich.table import Table
from rich.text import Text

from infoant.core.text import iso_time, json_document, revealed

_PROGRESS_LINE_SECONDS = 10
_PIPE_WIDTH = 100_000  # a line that is piped on must stay whole


def print_json(value: object) -> None:
    click.echo(json_document(value))


def json_lines(values: Iterable[object]) -> bytes:
    """Some readers would end a line at the separators that JSON leaves unescaped."""
    text = "".join([_ONE_LINE.encode(each) + "\n" for each in values])
    for separator in "\x85\u2028\u2029":
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode()


def csv_lines(rows: Iterable[Sequence[object]]) -> bytes:
    csv.writer(text := io.StringIO()).writerows(list(map(_csv_cell, row)) for row in rows)
    return text.getvalue().encode()


def print_csv(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> None:
    click.echo(csv_lines([headers, *rows]), nl=False)


def print_table(rows: Iterable[Sequence[object]], headers: Sequence[str] = ()) -> None:
    """A header that starts with ">" aligns its column right; with "=", it is never folded."""
    table = Table(
        box=box.SIMPLE_HEAD if headers else None,
        show_header=bool(headers),
        show_edge=False,
        pad_edge=False,
    )
    for header in headers or ("=", ""):
        table.add_column(
            header.lstrip(">="),
            justify="right" if header.startswith(">") else "left",
            no_wrap=header.startswith((">", "=")),
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console = Console()
    if console.is_terminal:
        console.print(table)
        return
    console.width = _PIPE_WIDTH
    with console.capture() as captured:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


def note(message: str) -> None:
    click.echo(plain(message), err=True)


def note_some(examples: Sequence[str], total: int, *, heading: str = "") -> None:
    """Lists the examples, and says how many more there are."""
    if heading and examples:
        note(heading)
    for each in examples:
        note(each)
    if total > len(examples):
        note(f"... and {total - len(examples):,} more")


@contextmanager
def progress_bar(doing: str, total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function to call with the number done. In a log file it is a line now and then."""
    console = Console(stderr=True)
    columns = (doing, BarColumn(), MofNCompleteColumn(), "ETA", TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    bar.add_task(doing, total=total)
    [task] = bar.tasks
    log_now_and_then = _now_and_then()

    def advance_to(done: int) -> None:
        bar.update(task.id, completed=done)
        if not console.is_terminal:
            eta = timedelta(seconds=task.time_remaining) if task.time_remaining else "unknown"
            log_now_and_then(f"{doing}: {done:,} of {total:,}, ETA {eta}")

    with bar if console.is_terminal else nullcontext():
        yield advance_to


@contextmanager
def live_line() -> Iterator[Callable[[str], None]]:
    """Gives a function to call with the new text. In a log file it is a line now and then."""
    console = Console(stderr=True)
    live = Live(console=console, transient=True, redirect_stdout=False)
    log_now_and_then = _now_and_then()
    with live if console.is_terminal else nullcontext():
        yield (lambda text: live.update(Text(text))) if console.is_terminal else log_now_and_then


def _now_and_then() -> Callable[[str], None]:
    next_at = time.monotonic() + _PROGRESS_LINE_SECONDS

    def write(line: str) -> None:
        nonlocal next_at
        if time.monotonic() > next_at:
            next_at = time.monotonic() + _PROGRESS_LINE_SECONDS
            note(line)

    return write


def plain(value: object) -> str:
    return revealed(_without_controls(value))


def _without_controls(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S} UTC"
    text = "" if value is None else str(value)
    if text.isprintable():
        return text
    return "".join(
        "\ufffd" if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c for c in text
    )


def _csv_cell(value: object) -> str:
    """A spreadsheet would run a name that starts like a formula."""
    if isinstance(value, int | float):
        return str(value)
    text = iso_time(value) if isinstance(value, datetime) else _without_controls(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


_ONE_LINE = json.JSONEncoder(ensure_ascii=False, default=iso_time)
