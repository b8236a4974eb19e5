"""`infoant import`: catalogues local torrent files."""

from collections import Counter
from pathlib import Path

import click

from infoant.catalogue.target import Target
from infoant.cli.common import (
    db_option,
    finish_releases,
    json_option,
    open_catalogue,
    quiet_settings,
)
from infoant.cli.output import note, print_json, progress_bar
from infoant.core.text import counted, storable
from infoant.jobs.ledger.outcomes import FAILURES, status_of
from infoant.jobs.work import Outcome
from infoant.torrents.importing import import_files, torrent_files
from infoant.torrents.reading import Reader
from infoant.torrents.rules import load_rules
from infoant.torrents.sources.archive import open_archive


@click.command("import")
@click.argument(
    "paths",
    metavar="PATH...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, path_type=Path),
)
@db_option
@json_option
def command(paths: tuple[Path, ...], target: Target, as_json: bool) -> None:
    """Catalogue local .torrent files, and folders of them."""
    settings = quiet_settings()
    reader = Reader(load_rules(settings.rules), settings)
    archive = open_archive(settings)
    files = torrent_files(paths)
    outcomes: Counter[str] = Counter()
    failures = []
    with (
        open_catalogue(settings, target, writable=True, create=True) as catalogue,
        progress_bar("Importing", len(files)) as advance_to,
    ):
        for path, result in import_files(files, catalogue, reader, archive):
            outcomes[str(result.outcome)] += 1
            advance_to(outcomes.total())
            if result.outcome in FAILURES:
                note(f"{path}: {result.reason}")
                item = storable(str(path))
                failures.append({"item": item, "outcome": result.outcome, "reason": result.reason})
            elif result.outcome == Outcome.SKIPPED:
                # It is shown by its hash, since its name may hold a blocked word.
                note(f"{result.item.text}: skipped: {result.reason}")
        finish_releases(catalogue)

    counts = {name: outcomes[name] for name in ("stored", "known", "skipped")}
    counts["failed"] = len(failures)
    if as_json:
        status = status_of(outcomes)
        print_json({"status": status, "total": len(files), **counts, "failures": failures})
    else:
        parts = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        click.echo(f"{counted(len(files), 'file')}: {parts}")
    if failures:
        raise SystemExit(1)
