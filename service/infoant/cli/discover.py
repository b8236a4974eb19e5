"""`infoant discover`"""

import time
from collections import Counter

import click

from infoant.catalogue.target import Target
from infoant.cli.common import db_option, json_option, quiet_settings
from infoant.cli.master import Master
from infoant.cli.output import live_line
from infoant.cli.service import (
    on_stop_signals,
    reach_service,
    report,
    server_option,
    timeout_option,
    token_option,
)
from infoant.pages.scope import MAX_FOUND, scope_options, start_links


@click.command("discover")
@click.argument("urls", metavar="URL...", nargs=-1, required=True)
@click.option(
    "--max-depth",
    type=click.IntRange(0, 2**31 - 1),
    default=2,
    show_default=True,
    metavar="N",
    help="Links to follow from a start page.",
)
@click.option(
    "--max-pages",
    type=click.IntRange(0, MAX_FOUND),
    default=1000,
    show_default=True,
    metavar="N",
    help=f"0 is {MAX_FOUND:,}.",
)
@click.option("--allow", multiple=True, metavar="REGEX", help="Follow only links that match one.")
@click.option("--deny", multiple=True, metavar="REGEX", help="Follow no link that matches one.")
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
) -> None:
    """Crawl web sites and feeds, and catalogue the torrents that they link to."""
    began = time.monotonic()
    scope_options(start_links(urls), max_depth, max_pages, allow, deny)  # a mistake is bad usage
    scope = {"maxDepth": max_depth, "maxPages": max_pages, "allow": list(allow), "deny": list(deny)}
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

        master.crawl(iter([list(urls)]), progress)
    report(master.summary, time.monotonic() - began, as_json=as_json, use_job_message=True)
