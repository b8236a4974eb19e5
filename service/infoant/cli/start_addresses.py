"""Reads the start addresses of `infoant discover` from a list or a CSV file."""

import csv
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from w3lib.encoding import html_to_unicode

from infoant.cli.output import note
from infoant.core.errors import UsageError
from infoant.sites.links import MAX_URL_LENGTH, read_link

# An address, in quotes or not. After it may come a spreadsheet's next cell, or a comment.
_ADDRESS = re.compile(r"""["']?(https?://\S+?)(?:["']?(?:\s|[,;]*$)|["'][,;])""", re.IGNORECASE)
_HEADING = re.compile(r'[\w\s",;()-]+')
_EMPTY_ROW = ",;\x1a"  # delimiters, and the end-of-file mark of DOS


def start_addresses(source: str) -> Iterator[str]:
    """Yields the addresses in a file, in standard input (`-`), or the one address given.

    Raises UsageError for a line that does not start with an address.
    """
    if "://" in source:
        yield source
        return
    lines = _content_lines(source)
    if not lines:
        note(f"{source} is empty, or all comments: nothing to do for it")
    delimiter = None  # without a heading, a comma is taken as part of the address
    if len(lines) > 1 and _HEADING.fullmatch(lines[0][1]):
        _, heading = lines.pop(0)
        delimiter = _delimiter_of(heading)
    for number, line in lines:
        match = _ADDRESS.match(_first_cell(line, delimiter) if delimiter else line)
        if not (match and read_link(match[1])):
            raise UsageError(f"{source}: line {number} does not start with an http(s) address")
        yield match[1]


def _content_lines(source: str) -> list[tuple[int, str]]:
    """Returns the lines that are neither empty nor comments, each with its number."""
    try:
        content = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    except OSError as error:
        problem = f"is not an http(s) address, and cannot be read as a file: {error.strerror}"
        raise UsageError(f"{source!r} {problem}") from None
    _, text = html_to_unicode("text/plain; charset=utf-8", content)  # a BOM overrides the charset
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    return [(number, line) for number, line in lines if line.strip(_EMPTY_ROW) and line[0] != "#"]


def _delimiter_of(heading: str) -> str | None:
    """Returns the delimiter in a table's heading, or None if it has only one column."""
    try:
        return csv.Sniffer().sniff(heading, delimiters=",;").delimiter
    except csv.Error:
        return None


def _first_cell(line: str, delimiter: str) -> str:
    # The line is shortened because `csv` refuses a very long cell, even in another column.
    [row] = csv.reader([line[: MAX_URL_LENGTH * 2]], delimiter=delimiter)
    return row[0]
