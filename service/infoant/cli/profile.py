"""`infoant profile test`: shows what the site profiles read from a page."""

import time
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import click

from infoant.catalogue.target import EMBEDDED, Target
from infoant.cli.common import json_option, master_option, quiet_settings
from infoant.cli.output import plain, print_json, print_table
from infoant.core.errors import InfoantError, UsageError
from infoant.core.settings import Settings
from infoant.core.steps import run_blocking
from infoant.jobs.work import Item, Job
from infoant.net.fetcher import Document, host_of
from infoant.profiles.loading import Profiles
from infoant.profiles.page import MAX_PAGE_BYTES, Page
from infoant.profiles.profile import Profile, ProfileMatch, Trial
from infoant.server.paths import Paths
from infoant.server.resources import fetch_loop, fetcher
from infoant.sites.fetcher import PageFetcher
from infoant.sites.links import fetchable
from infoant.videos.markup import read_markup


@click.group("profile")
def command() -> None:
    """Work on site profiles."""


@command.command("test")
@click.argument("source", metavar="URL_OR_FILE")
@click.option("--url", help="The address that a file was saved from, which picks its profile.")
@click.option("--profile", "name", help="Use this profile, whatever the address.")
@click.option("--title", default="", help="Picks among several videos, as a row's title does.")
@click.option("--charset", help="A file's encoding, if it does not declare its own.")
@master_option
@json_option
def test(
    source: str, url: str | None, name: str | None, title: str, charset: str | None, as_json: bool
) -> None:
    """Show what the profiles, or else the markup, make of a page.

    A file without --url or --profile is tried with every profile.
    """
    settings = quiet_settings()
    profiles = Profiles(settings.profiles)
    if "://" in source:
        page = _fetch(source, settings, profiles)
        url = url or source
    else:
        page = _open(Path(source), url or "http://localhost/", charset)
    urls = [url, page.url] if url else []
    removed_by = profiles.saying_gone(page, *urls)
    if removed_by:
        raise InfoantError(f"the page matches gone in the profile {removed_by.name}")
    readers = [each for each in profiles.all() if each.versions]
    matches = _matches(page, readers, name, urls, has_own=bool(settings.profiles))
    trials = [each.nearest for each in matches]
    rows = matches[-1].trials if matches and matches[-1].is_list else []
    if not trials:
        extraction = read_markup(page, title)
        empty = [field for field, value in extraction.fields.items() if value is None]
        absent = dict.fromkeys(empty, "not in the markup")
        trials = [Trial(extraction.profile, extraction.fields, absent, [])]

    last = trials[-1]
    if as_json:
        tried = [
            {"profile": each.name, "missing": each.missing, "problems": each.problems}
            for each in trials
        ]
        shown = {"profile": None if last.missing else last.name, "fields": last.values}
        records = {"records": [each.values for each in rows if not each.missing]} if rows else {}
        print_json(shown | records | {"tried": tried})
    else:
        for trial in trials[:-1] + rows if rows else trials:
            _print_trial(trial)
    if last.missing:
        raise SystemExit(1)


def _matches(
    page: Page, profiles: list[Profile], name: str | None, urls: list[str], *, has_own: bool
) -> list[ProfileMatch]:
    """Returns the matches of the profile that is named, that the URL picks, or that fits first."""
    if name:
        for profile in profiles:
            if profile.name == name:
                return profile.matches(page)
        names = ", ".join(each.name for each in profiles)
        raise UsageError(f"--profile: there is none called {name}; there are {names}")
    if urls:
        return next((each.matches(page) for each in profiles if any(map(each.is_for, urls))), [])
    of_each_profile = [each.matches(page) for each in profiles]
    # Where none matches, the operator will want to see why the first of their own does not.
    own = of_each_profile[0] if has_own else []
    return next((each for each in of_each_profile if not each[-1].nearest.missing), own)


def _print_trial(trial: Trial) -> None:
    click.echo(plain(f"{trial.name}: {'does not match' if trial.missing else 'matches'}"))
    print_table(
        (
            f"  {name}",
            f"{'FAILED' if name in trial.missing else 'absent'}: {trial.problems[name]}"
            if name in trial.problems
            else value,
        )
        for name, value in trial.values.items()
    )


def _open(path: Path, url: str, charset: str | None) -> Page:
    """Returns a saved file as the page at `url`."""
    try:
        with path.open("rb") as file:
            body = file.read(MAX_PAGE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if len(body) > MAX_PAGE_BYTES:
        raise UsageError(f"{path} is larger than {MAX_PAGE_BYTES // 2**20} MiB")
    return Page(url, f"text/html; charset={charset or ''}", body)


def _fetch(source: str, settings: Settings, profiles: Profiles) -> Page:
    """Returns the page at an address, fetched as a crawl would but without reading robots.txt."""
    url = fetchable(source)
    if not url:
        raise UsageError("that is not an http(s) address")
    job = Job(str(uuid.uuid4()), 0, time.time(), Target(EMBEDDED, ""))
    with closing(fetch_loop(settings, Paths.within(settings.data_dir))) as loop:
        pages = PageFetcher(
            fetcher(settings, loop, "pages"),
            job,
            {},
            retries=settings.retries,
            connections=1,
            obey_robots=False,
            headers_for=partial(profiles.headers_for, start_hosts=[host_of(urlsplit(url))]),
        )
        answer = run_blocking(pages.get(Item(0, 0, url), url))
    if not isinstance(answer, Document):
        raise InfoantError(f"cannot fetch the page: {answer.reason}")
    return Page(answer.url, answer.content_type, answer.body, answer.language)
