"""Reads the start addresses of `infoant discover` from a list or a table."""

import re
from collections.abc import Iterator

from infoant.cli.output import note
from infoant.core.errors import UsageError
from infoant.sites.links import read_link
from infoant.torrents.hashfiles.lines import as_text, open_binary, standard_input
from infoant.torrents.hashfiles.tables import Header, HeaderFinder, Rows

# An address, in quotes or not. After it may come a spreadsheet's next cell, or a comment.
_ADDRESS = re.compile(r"""["']?(https?://\S+?)(?:["']?(?:\s|[,;]*$)|["'][,;])""", re.IGNORECASE)
_ADDRESS_NAMES = ("url", "starturl", "address", "link", "website", "site", "uri", "page")
_HEADING = re.compile(r'[\w\s",;()-]+')
_EMPTY_ROW = ",;\x1a"  # delimiters, and the end-of-file mark of DOS

Lines = list[tuple[int, str]]  # each with its number


def start_addresses(source: str) -> Iterator[str]:
    """Yields the addresses in a file, in standard input (`-`), or the one address given.

    Raises UsageError for a line or a row that has no address where one should be.
    """
    if "://" in source:
        yield source
        return
    lines = _lines_of(source)
    # Whatever comes before the first address may be a title and a header.
    first = next((at for at, (_, line) in enumerate(lines) if "://" in line), len(lines))
    header, below = _find_header(lines, first)
    cells = _cells(header, lines[below:]) if header else _without_comments(lines)
    if not cells:
        note(f"{source} is empty, or all comments: nothing to do for it")
    for number, cell in cells:
        match = _ADDRESS.match(cell)
        if not (match and read_link(match[1])):
            problem = "has no" if header else "does not start with an"
            raise UsageError(f"{source}: line {number} {problem} http(s) address")
        yield match[1]


def _lines_of(source: str) -> Lines:
    try:
        with standard_input() if source == "-" else open_binary(source) as stream:
            return list(enumerate(map(str.strip, as_text(stream)), 1))
    except OSError as error:
        problem = f"is not an http(s) address, and cannot be read as a file: {error.strerror}"
        raise UsageError(f"{source!r} {problem}") from None
    except UnicodeError:
        raise UsageError(f"{source} is damaged text; save it as UTF-8") from None


def _without_comments(lines: Lines) -> Lines:
    return [(number, line) for number, line in lines if line.strip(_EMPTY_ROW) and line[0] != "#"]


def _find_header(lines: Lines, end: int) -> tuple[Header | None, int]:
    """Returns the header among the lines before `end`, and the number of the line that it ends on.

    If no heading names the addresses, they are in the first column.
    """
    finder = HeaderFinder(_ADDRESS_NAMES)
    candidates = _without_comments(lines[:end])
    for number, line in candidates:
        header = finder.feed(line)
        if header:
            return header, number
    if len(candidates) == 1 and end < len(lines) and _HEADING.fullmatch(candidates[0][1]):
        number, line = candidates[0]
        return Header.read(re.sub(r'^("[^"]*"|[^,;\t]*)', "url", line), _ADDRESS_NAMES), number
    return None, 0


def _cells(header: Header, lines: Lines) -> Lines:
    """Returns each row's cell in the column of addresses."""
    if header.width == 1:  # A comma is then part of the address.
        return _without_comments(lines)
    reader = Rows(header, _ADDRESS.match)
    rows = [row for line in lines for row in reader.feed(*line)] + reader.finish()
    cells = []
    for row in rows:
        keys = [row.cells[at].strip() for at in header.key_columns]
        cell = next(filter(_ADDRESS.match, keys), "")
        if cell or not row.text.startswith("\x1a"):
            cells.append((row.number, cell))
    return cells
