"""Prints results for people and for programs.

Text from outside is never interpreted as markup or as an escape code. rich is slow to import, so
only the functions that draw with it import it.
"""

import csv
import io
import json
import sys
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from itertools import zip_longest
from typing import Any

import click

from infoant.core.text import iso_time, json_document, revealed

_PROGRESS_LINE_SECONDS = 10
_ONE_LINE = json.JSONEncoder(ensure_ascii=False, default=iso_time)


def print_json(value: object) -> None:
    click.echo(json_document(value))


def json_lines(values: Iterable[object]) -> bytes:
    """Returns the values as JSON Lines.

    Unicode's other line separators are escaped, since some readers would end a line at them.
    """
    text = "".join([_ONE_LINE.encode(each) + "\n" for each in values])
    for separator in "\x85\u2028\u2029":
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode()


def csv_lines(rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(list(map(_csv_cell, row)) for row in rows)
    return text.getvalue().encode()


def print_csv(rows: Iterable[Sequence[object]], headers: Sequence[str]) -> None:
    click.echo(csv_lines([headers, *rows]), nl=False)


def print_table(rows: Iterable[Sequence[object]], headers: Sequence[str] = ()) -> None:
    """Prints a table, folded to a terminal's width, or with whole lines into a pipe or a file.

    A header that starts with ">" aligns its column right, and one with "=" is never folded.
    Without headers, the table has two columns: names and values.
    """
    cells = [[plain(cell) for cell in row] for row in rows]
    if sys.stdout.isatty():
        _print_folded(cells, headers)
    else:
        click.echo("\n".join(_aligned_lines(cells, headers)))


def _print_folded(rows: list[list[str]], headers: Sequence[str]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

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
        table.add_row(*map(Text, row))
    Console().print(table)


def _aligned_lines(rows: list[list[str]], headers: Sequence[str]) -> list[str]:
    """Returns the lines of a table whose columns are padded with spaces."""
    if headers:
        rows = [[header.lstrip(">=") for header in headers], *rows]
    widths = [max(map(_width, column)) for column in zip_longest(*rows, fillvalue="")]
    right_aligned = {at for at, header in enumerate(headers) if header.startswith(">")}
    gap = "   " if headers else "  "
    lines = []
    for row in rows:
        cells = []
        for at, cell in enumerate(row):
            padding = " " * (widths[at] - _width(cell))
            cells.append(padding + cell if at in right_aligned else cell + padding)
        lines.append(gap.join(cells).rstrip())
    if headers:
        lines.insert(1, "─" * (sum(widths) + len(gap) * (len(widths) - 1)))
    return lines


def _width(text: str) -> int:
    """Returns the columns that text fills: two for a wide character, and none for an accent."""
    if text.isascii():
        return len(text)
    visible = (each for each in text if unicodedata.category(each) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(each) in ("W", "F") else 1 for each in visible)


def note(message: str) -> None:
    """Prints a message to standard error."""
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
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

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
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(stderr=True)
    live = Live(console=console, transient=True, redirect_stdout=False)
    log_now_and_then = _now_and_then()
    with live if console.is_terminal else nullcontext():
        yield (lambda text: live.update(Text(text))) if console.is_terminal else log_now_and_then


def _now_and_then() -> Callable[[str], None]:
    """Returns a function that prints its line only if none was printed in the last few seconds."""
    next_at = time.monotonic() + _PROGRESS_LINE_SECONDS

    def write(line: str) -> None:
        nonlocal next_at
        if time.monotonic() > next_at:
            next_at = time.monotonic() + _PROGRESS_LINE_SECONDS
            note(line)

    return write


def plain(value: object) -> str:
    """Returns a value as text that is safe for a terminal, with invisible characters shown."""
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
    """Returns a value for CSV. Text that a spreadsheet would run as a formula gets a quote mark."""
    if isinstance(value, int | float):
        return str(value)
    text = iso_time(value) if isinstance(value, datetime) else _without_controls(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def torrent_cells(torrent: dict[str, Any], columns: Iterable[str]) -> list[object]:
    """Returns a torrent's values in these columns, for a table or for CSV."""
    row = torrent | {"labels": ",".join(torrent["labels"])}
    return [row[name] for name in columns]
