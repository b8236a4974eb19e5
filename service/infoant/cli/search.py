"""`infoant search`: finds torrents or page records."""

import sys
from typing import Any

import click

from infoant.api.record_search import RecordResults
from infoant.api.search import Results, Search
from infoant.api.search_request import PAGING, SearchRequest
from infoant.catalogue.target import Target
from infoant.cli.common import db_option, json_option, open_catalogue, quiet_settings
from infoant.cli.filters import TakesMinusWords, filter_options, read_search
from infoant.cli.options import model_options
from infoant.cli.output import note, plain, print_csv, print_json, print_table, torrent_cells
from infoant.cli.record_rows import RecordRows, as_cell
from infoant.core.text import counted, shorten, size
from infoant.search.finder import total_text

_CSV_COLUMNS = (
    "infohash",
    "name",
    "category",
    "language",
    "total_size",
    "file_count",
    "hits",
    "first_seen",
    "magnet",
    "seeders",
    "leechers",
    "counted_at",
    "matched_file",
    "labels",
    "verified",
)


@click.command("search", cls=TakesMinusWords)
@filter_options
@model_options(SearchRequest, ("order", *PAGING))
@db_option
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print the result as CSV.")
def command(
    words: tuple[str, ...], target: Target, as_json: bool, as_csv: bool, **options: Any
) -> None:
    """Find torrents by the words in their names and paths, or by a hash or magnet link.

    All WORDS must occur, in any order, and none that starts with "-". The last may be unfinished,
    as may any that ends in "*", and OR gives a choice. A phrase needs quotes that the shell passes
    on: '"big buck"'. Without WORDS, it lists what the filters let through.
    With --pages, it finds the records that `discover` kept, by their fields.
    """
    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    search = read_search(words, **options)
    with open_catalogue(quiet_settings(), target, writable=False) as catalogue:
        results = search.run(catalogue)
    asked = search if isinstance(search, Search) else search.search
    found = results.records if isinstance(results, RecordResults) else results.torrents
    if as_json:
        print_json(found)
    elif as_csv and isinstance(results, RecordResults):
        rows = RecordRows(found)
        print_csv(map(rows.of, found), rows.headers)
    elif as_csv:
        print_csv((torrent_cells(row, _CSV_COLUMNS) for row in found), _CSV_COLUMNS)
    elif not found:
        unwanted = asked.query and ", ".join(asked.query.unwanted_as_typed)
        note(f"Nothing found without: {unwanted}" if unwanted else "Nothing found.")
    elif isinstance(results, RecordResults):
        print_table(((each["url"], _summary(each["fields"])) for each in found), ("url", "fields"))
    else:
        _print(results)
    if found and not (results.more or as_json or as_csv):
        note(total_text(results.total))
    _note_what_is_missing(results, next_offset=asked.offset + asked.limit)


def _note_what_is_missing(results: Results | RecordResults, *, next_offset: int) -> None:
    """Says so if there are further pages, or if the index is unfinished."""
    if results.more:
        more = f"There are more: add --offset {next_offset}"
        note(f"{total_text(results.total).capitalize()}. {more}")
    if results.indexed < 1:
        note(f"Only {results.indexed:.0%} is indexed so far; `infoant migrate` does the rest.")
    elif isinstance(results, Results) and results.parsed < 1:
        note("Some are found only by their plain words so far; `infoant migrate` does the rest.")


def _summary(fields: dict[str, Any]) -> str:
    """Returns a record's fields on one line."""
    given = {name: str(as_cell(value)) for name, value in fields.items() if value is not None}
    return "; ".join(f"{name}: {shorten(text, 100)}" for name, text in given.items())


def _print(results: Results) -> None:
    """Prints torrents as a table, or on a terminal as a list with each magnet link below."""
    if sys.stdout.isatty():
        for each in results.torrents:
            seeders = "" if each["seeders"] is None else f"  ({counted(each['seeders'], 'seeder')})"
            kind = f"{size(each['total_size']):>10}  {each['category'] or '':8}"
            labels = "".join(f"  [{label}]" for label in each["labels"])
            click.echo(f"{kind} {plain(each['name'])}{seeders}{labels}")
            if each["matched_file"]:
                click.echo(f"{'':12}in {plain(each['matched_file'])}")
            click.secho(f"{'':12}{each['magnet']}", dim=True)
        return
    headers = ["category", "name", "infohash", "magnet"]
    if any(each["seeders"] is not None for each in results.torrents):
        headers += [">seeders", ">leechers"]
    if any(each["matched_file"] for each in results.torrents):
        headers.append("matched_file")
    if any(each["labels"] for each in results.torrents):
        headers.append("labels")
    columns = [name.lstrip(">") for name in headers]
    rows = ([size(each["total_size"]), *torrent_cells(each, columns)] for each in results.torrents)
    print_table(rows, [">size", *headers])
