"""`infoant discover`"""

import csv
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
from w3lib.encoding import html_to_unicode

from infoant.catalogue.target import Target
from infoant.cli.common import db_option, json_option, quiet_settings
from infoant.cli.master import Master
from infoant.cli.output import live_line, note
from infoant.cli.service import (
    on_stop_signals,
    reach_service,
    report,
    server_option,
    timeout_option,
    token_option,
)
from infoant.core.errors import UsageError
from infoant.core.settings.watches import DEFAULT_DEPTH, DEFAULT_PAGES
from infoant.sites.links import MAX_URL_LENGTH, read_link
from infoant.sites.scope import MAX_FOUND, MAX_START_URLS, scope_options, start_links
from infoant.soap.types import RECORD_COUNTS

# At a line's start, in quotes or not; then a spreadsheet's next cell, or a comment.
_ADDRESS = re.compile(r"""["']?(https?://\S+?)(?:["']?(?:\s|[,;]*$)|["'][,;])""", re.IGNORECASE)
_HEADING = re.compile(r'[\w\s",;()-]+')


@click.command("discover")
@click.argument("urls", metavar="URL_OR_FILE...", nargs=-1, required=True)
@click.option(
    "--max-depth",
    type=click.IntRange(0, 2**31 - 1),
    default=DEFAULT_DEPTH,
    show_default=True,
    metavar="N",
    help="Links to follow from a start page.",
)
@click.option(
    "--max-pages",
    type=click.IntRange(0, MAX_FOUND),
    default=DEFAULT_PAGES,
    show_default=True,
    metavar="N",
    help=f"0 is {MAX_FOUND:,}.",
)
@click.option("--allow", multiple=True, metavar="REGEX", help="Follow only links that match one.")
@click.option("--deny", multiple=True, metavar="REGEX", help="Follow no link that matches one.")
@click.option("--sitemaps", is_flag=True, help="Also take the sitemaps that robots.txt names.")
@click.option("--full", is_flag=True, help="Fetch and read every page, changed or not.")
@click.option("--strict", is_flag=True, help="Fail if a page does not match its profile.")
@db_option
@server_option
@token_option
@timeout_option
@json_option
def command(
    urls: tuple[str, ...],
    max_depth: int,
    max_pages: int,
    allow: tuple[str, ...],
    deny: tuple[str, ...],
    target: Target,
    server: str | None,
    token: str | None,
    timeout: int,
    as_json: bool,
    **flags: bool,
) -> None:
    """Crawl sites, feeds and sitemaps, and keep the torrents and the records that they hold.

    A file, or - for standard input, has a start address on each line.
    """
    began = time.monotonic()
    starts = list(dict.fromkeys(url for each in urls for url in _addresses(each)))
    batches = [starts[at : at + MAX_START_URLS] for at in range(0, len(starts), MAX_START_URLS)]
    for batch in batches:  # a mistake is bad usage
        scope_options(start_links(batch), max_depth, max_pages, allow, deny)
    scope = {"maxDepth": max_depth, "maxPages": max_pages, "allow": list(allow), "deny": list(deny)}
    scope |= {name: "true" for name, is_set in flags.items() if is_set}
    with (
        reach_service(quiet_settings(), target, server, token) as (client, target),
        live_line() as show,
    ):
        on_stop_signals()
        master = Master(
            client,
            target,
            timeout=timeout,
            request=lambda batch: ("discover", {"startUrls": batch, **scope}),
        )

        def progress(counts: Counter[str]) -> None:
            pages, done, total = (counts[name] for name in ("pages", "done", "total"))
            show(f"{pages:,} pages read; {done:,} of {total:,} torrents done")

        master.crawl(iter(batches), progress)
    records = {name: master.summary.counts[name] for name in RECORD_COUNTS}
    seconds = time.monotonic() - began
    report(master.summary, seconds, as_json=as_json, use_job_message=True, **records)


def _addresses(source: str) -> Iterator[str]:
    if "://" in source:
        yield source
        return
    try:
        content = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    except OSError as error:
        problem = f"is not an http(s) address, and cannot be read as a file: {error.strerror}"
        raise UsageError(f"{source!r} {problem}") from None
    lines = map(str.strip, html_to_unicode("text/plain; charset=utf-8", content)[1].splitlines())
    given = [
        (at, line) for at, line in enumerate(lines, 1) if line.strip(",;\x1a") and line[0] != "#"
    ]
    if not given:
        note(f"{source} is empty, or all comments: nothing to do for it")
    delimiter = None  # without a heading, a comma is taken as part of the address
    if given[1:] and _HEADING.fullmatch(heading := given[0][1]):
        delimiter, given = next((each for each in ",;" if each in heading), None), given[1:]
    for at, line in given:
        cell = (
            next(csv.reader([line[: MAX_URL_LENGTH * 2]], delimiter=delimiter))[0]
            if delimiter
            else line
        )
        if not ((match := _ADDRESS.match(cell)) and read_link(match[1])):
            raise UsageError(f"{source}: line {at} does not start with an http(s) address")
        yield match[1]
