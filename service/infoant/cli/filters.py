"""The words and filters by which `search` and `export` choose torrents or page records."""

import re
from collections.abc import Sequence
from typing import Any

import click

from infoant.api.record_search import RecordSearch
from infoant.api.search import Search
from infoant.api.search_request import FILTERS, SearchRequest
from infoant.cli.options import Command, model_options, option_name


class TakesMinusWords(click.Command):
    """A command whose arguments may start with a minus sign, as an excluded word does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # click would read `-hdtv` as the options -h, -d and so on. A space keeps it a word.
        own = {name for each in self.get_params(ctx) for name in each.opts}
        args = [
            f" {each}" if re.match("-[^-]", each) and each not in own else each for each in args
        ]
        return super().parse_args(ctx, args)


def filter_options(command: Command) -> Command:
    """Gives a command the argument WORDS, the flag --pages and an option for each filter."""
    command = model_options(SearchRequest, FILTERS)(command)
    command = click.option(
        "--pages", is_flag=True, help="Page records, not torrents. Dates are of their last change."
    )(command)
    return click.argument("words", nargs=-1)(command)


def read_search(words: Sequence[str], *, pages: bool, **options: Any) -> Search | RecordSearch:
    """Returns the search that a command's arguments ask for. Raises BadParameter."""
    read = RecordSearch.read if pages else Search.read
    return read(" ".join(words), name_of=option_name, **options)
