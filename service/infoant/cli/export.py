"""`infoant export`: writes torrents or page records as JSON Lines or CSV."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, Any

import click

from infoant.api.record_search import RecordSearch
from infoant.catalogue.target import Target
from infoant.cli.common import db_option, open_catalogue, quiet_settings
from infoant.cli.filters import TakesMinusWords, filter_options, read_search
from infoant.cli.output import csv_lines, json_lines, note, torrent_cells
from infoant.cli.record_rows import RecordRows
from infoant.core.errors import InfoantError
from infoant.core.files import replacing
from infoant.core.text import counted
from infoant.torrents.storage.reads import PUBLIC_COLUMNS

# A new column goes last, since a program may read the others by their position.
_LAST = ("magnet", "labels", "subcategory", "verified")
_CSV_COLUMNS = [*(each.name for each in PUBLIC_COLUMNS if each.name not in _LAST), *_LAST]


@click.command("export", cls=TakesMinusWords)
@filter_options
@db_option
@click.option("--csv", "as_csv", is_flag=True, help="A row for each torrent, without its files.")
@click.option("--json", "as_json", is_flag=True, help="JSON Lines, with files.  [default]")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True),
    default="-",
    help="Write to this file. A name that ends in .csv means --csv, and .gz gzip.",
)
def command(
    words: tuple[str, ...], target: Target, as_csv: bool, as_json: bool, output: str, **filters: Any
) -> None:
    """Write out all torrents or records, or those that `search` finds by WORDS and the filters."""
    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    as_csv |= output.lower().endswith((".csv", ".csv.gz")) and not as_json
    search = read_search(words, **filters)
    count = 0
    with (
        open_catalogue(quiet_settings(), target, writable=False) as catalogue,
        _writing(output) as file,
    ):
        headers = _CSV_COLUMNS
        row_of = _torrent_row
        if not isinstance(search, RecordSearch):
            pages = search.every_match(catalogue, files=not as_csv)
        else:
            pages = search.every_match(catalogue)
            if as_csv:  # a pass of its own, to learn the columns
                rows = RecordRows(chain.from_iterable(search.every_match(catalogue)))
                headers = rows.headers
                row_of = rows.of
        if as_csv:
            file.write(csv_lines([headers]))
        for page in pages:
            file.write(csv_lines(map(row_of, page)) if as_csv else json_lines(page))
            count += len(page)
    note(f"{counted(count, 'record' if filters['pages'] else 'torrent')} exported")


def _torrent_row(record: dict[str, Any]) -> list[object]:
    return torrent_cells(record, _CSV_COLUMNS)


@contextmanager
def _writing(output: str) -> Iterator[IO[bytes] | gzip.GzipFile]:
    """Opens the output, compressed if its name ends in .gz. A file is replaced only on success."""
    try:
        with click.open_file("-", "wb") if output == "-" else replacing(Path(output)) as file:
            is_packed = output.lower().endswith(".gz")
            with gzip.GzipFile("", "wb", 6, file) if is_packed else nullcontext(file) as stream:
                yield stream
            file.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "the output" if output == "-" else output
        raise InfoantError(f"cannot write {name}: {error.strerror}") from None
