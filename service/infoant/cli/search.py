"""`infoant search`"""

import re
import sys
from typing import Any

import click

from infoant.catalogue.target import Target
from infoant.cli.common import db_option, json_option, open_catalogue, quiet_settings
from infoant.cli.output import note, plain, print_csv, print_json, print_table
from infoant.errors import BadParameter
from infoant.rules import CATEGORIES, LANGUAGES
from infoant.search.query import Order
from infoant.search.request import MAX_PAGE_SIZE, PAGE_SIZE, Results, Search
from infoant.util.text import size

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
)


class _TakesMinusWords(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click would read `-hdtv` as the options -h, -d and so on. A space keeps it a word."""
        args = [f" {each}" if re.match("-(?!-|h$).", each) else each for each in args]
        return super().parse_args(ctx, args)


@click.command("search", cls=_TakesMinusWords)
@click.argument("words", nargs=-1)
@click.option("--category", metavar="NAME", default="", help=", ".join(CATEGORIES))
@click.option("--language", metavar="CODE", default="", help=", ".join(LANGUAGES))
@click.option("--min-size", metavar="SIZE", default="", help="Such as 1500, 700M or 4.7GB.")
@click.option("--max-size", metavar="SIZE", default="")
@click.option("--since", metavar="DATE", default="", help="First seen on or after this UTC date.")
@click.option("--until", metavar="DATE", default="", help="First seen on or before it.")
@click.option("--order", "--sort", metavar="ORDER", default="", help=", ".join(Order))
@click.option(
    "--limit", type=click.IntRange(1, MAX_PAGE_SIZE), default=PAGE_SIZE, show_default=True
)
@click.option("--offset", type=click.IntRange(0), default=0, help="Results to pass over.")
@db_option
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print the result as CSV.")
def command(
    words: tuple[str, ...], target: Target, as_json: bool, as_csv: bool, **options: Any
) -> None:
    """Find torrents by the words in their names and paths, or by a hash or magnet link.

    All WORDS must occur, in any order, and none that starts with "-". A phrase needs quotes that
    the shell passes on: '"big buck"'. Without WORDS, it lists what the filters let through.
    """
    if as_json and as_csv:
        raise click.UsageError("give --json or --csv, not both")
    try:
        search = Search.read(" ".join(words), **options)
    except BadParameter as error:
        flag = "--" + error.name.replace("Size", "-size")
        raise BadParameter("WORDS" if error.name == "query" else flag, error.problem) from None
    with open_catalogue(quiet_settings(), target, writable=False) as catalogue:
        results = search.run(catalogue)
    if as_json:
        print_json(results.torrents)
    elif as_csv:
        print_csv(([row[name] for name in _CSV_COLUMNS] for row in results.torrents), _CSV_COLUMNS)
    elif results.torrents:
        _print(results)
    else:
        unwanted = search.query and ", ".join(search.query.unwanted)
        note(f"Nothing found without: {unwanted}" if unwanted else "Nothing found.")
    if results.more:
        note(f"There are more: add --offset {search.offset + search.limit}")
    if results.indexed < 1:
        note(f"Only {results.indexed:.0%} is indexed so far; `infoant migrate` does the rest.")


def _print(results: Results) -> None:
    """A terminal has no room for the magnet link beside the name, so there it goes below."""
    rows = [
        (size(each["total_size"]), each["category"], each["name"], each["infohash"], each["magnet"])
        for each in results.torrents
    ]
    if not sys.stdout.isatty():
        print_table(rows, (">size", "category", "name", "infohash", "magnet"))
    else:
        for total, category, name, _, magnet in rows:
            click.echo(f"{total:>10}  {category or '':8} {plain(name)}")
            click.secho(f"{'':12}{magnet}", dim=True)
