"""The words and filters by which `search` and `export` choose torrents or page records."""

import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from infoant.api.record_search import RecordSearch
from infoant.api.search import Search
from infoant.catalogue.tables import KINDS
from infoant.core.errors import BadParameter
from infoant.torrents.rules import CATEGORIES, LANGUAGES

Command = TypeVar("Command", bound=Callable[..., None])

_FILTERS = (
    click.argument("words", nargs=-1),
    click.option(
        "--pages", is_flag=True, help="Page records, not torrents. Dates are of their last change."
    ),
    click.option("--category", metavar="NAME", default="", help=", ".join(CATEGORIES)),
    click.option("--language", metavar="CODE", default="", help=", ".join(LANGUAGES)),
    click.option("--min-size", metavar="SIZE", default="", help="Such as 1500, 700M or 4.7GB."),
    click.option("--max-size", metavar="SIZE", default=""),
    click.option(
        "--since", metavar="DATE", default="", help="First seen on or after this UTC date."
    ),
    click.option("--until", metavar="DATE", default="", help="First seen on or before it."),
    click.option("--kind", metavar="KIND", default="", help=f"Of videos: {', '.join(KINDS)}"),
    *(click.option(name, metavar="N", default="") for name in ("--year", "--season", "--episode")),
    click.option("--resolution", metavar="LINES", default="", help="Such as 1080, 720p or 4k."),
)


class TakesMinusWords(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """click would read `-hdtv` as the options -h, -d and so on. A space keeps it a word."""
        own = {name for each in self.get_params(ctx) for name in each.opts}
        args = [
            f" {each}" if re.match("-[^-]", each) and each not in own else each for each in args
        ]
        return super().parse_args(ctx, args)


def filter_options(command: Command) -> Command:
    for option in reversed(_FILTERS):
        command = option(command)
    return command


def read_search(words: Sequence[str], *, pages: bool, **options: Any) -> Search | RecordSearch:
    try:
        search = Search.read(" ".join(words), **options)
        return RecordSearch(search) if pages else search
    except BadParameter as error:
        flag = "--" + error.name.replace("Size", "-size")
        raise BadParameter("WORDS" if error.name == "query" else flag, error.problem) from None
