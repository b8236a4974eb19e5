"""`infoant discover`: submits site crawls, and waits for them."""

import time
from collections import Counter

import click

from infoant.catalogue.target import Target
from infoant.cli.common import db_option, json_option, quiet_settings
from infoant.cli.master import Master
from infoant.cli.options import model_options, option_name
from infoant.cli.output import live_line
from infoant.cli.service import (
    on_stop_signals,
    reach_service,
    report,
    server_option,
    timeout_option,
    token_option,
)
from infoant.cli.start_addresses import start_addresses
from infoant.core.crawl_limits import CrawlLimits
from infoant.core.request_model import soap_name
from infoant.sites.scope import MAX_START_URLS, CrawlRequest
from infoant.soap.types import RECORD_COUNTS


@click.command("discover")
@click.argument("urls", metavar="URL_OR_FILE...", nargs=-1, required=True)
@model_options(CrawlLimits, CrawlLimits.model_fields)
@db_option
@server_option
@token_option
@timeout_option
@json_option
def command(
    urls: tuple[str, ...],
    target: Target,
    server: str | None,
    token: str | None,
    timeout: int,
    as_json: bool,
    **limits: object,
) -> None:
    """Crawl sites, feeds and sitemaps, and keep the torrents and the records that they hold.

    A file, or - for standard input, has a start address on each line.
    """
    began = time.monotonic()
    starts = list(dict.fromkeys(url for each in urls for url in start_addresses(each)))
    batches = [starts[at : at + MAX_START_URLS] for at in range(0, len(starts), MAX_START_URLS)]
    for batch in batches:  # all are checked first, so that a mistake starts no job
        CrawlRequest.read({"start_urls": batch, **limits}, option_name)
    defaults = CrawlLimits()
    scope = {
        soap_name(field): value
        for field, value in limits.items()
        if value != getattr(defaults, field)
    }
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
