"""`infoant import`: catalogues torrent files, or the rows of an existing index."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.target import Target
from infoant.cli.common import (
    db_option,
    finish_releases,
    json_option,
    open_catalogue,
    quiet_settings,
)
from infoant.cli.output import note, print_json, progress_bar
from infoant.core.errors import DatabaseFault, InfoantError, UsageError
from infoant.core.masking.addresses import masked
from infoant.core.text import counted, storable
from infoant.jobs.ledger.outcomes import FAILURES, status_of
from infoant.jobs.work import Outcome
from infoant.torrents.hashfiles.lines import open_binary, standard_input
from infoant.torrents.imports.databases import SQLITE_MAGIC, name_of, open_database
from infoant.torrents.imports.fields import Columns, read_column_option
from infoant.torrents.imports.importer import Importer
from infoant.torrents.imports.rows import BadRow, Index
from infoant.torrents.imports.text_files import TextIndex
from infoant.torrents.imports.torrent_files import holds_torrents, import_files, torrent_files
from infoant.torrents.reading import Reader
from infoant.torrents.rules import load_rules
from infoant.torrents.sources.archive import open_archive
from infoant.torrents.storage.releases import count_unparsed

_MOST_LISTED = 10_000  # failures; the rest are only counted
_MOST_PARSED_NOW = 10_000  # release names, which take the model about a quarter of a minute


class _Summary:
    """The outcomes of one command's files and rows."""

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.skips: Counter[str] = Counter()
        self.failures: list[dict[str, str]] = []

    def fail(self, item: str, outcome: Outcome, reason: str) -> None:
        self.outcomes[outcome] += 1
        if len(self.failures) < _MOST_LISTED:
            note(f"{item}: {reason}")
            self.failures.append(
                {"item": storable(item), "outcome": outcome, "reason": storable(reason)}
            )

    def print(self, noun: str, *, as_json: bool) -> None:
        counts = {name: self.outcomes[name] for name in ("stored", "known", "skipped")}
        counts["failed"] = sum(self.outcomes[each] for each in FAILURES)
        total = self.outcomes.total()
        for cause, count in self.skips.most_common():
            note(f"Skipped: {count:,} {cause}")
        if as_json:
            status = status_of(self.outcomes)
            print_json({"status": status, "total": total, **counts, "failures": self.failures})
        else:
            parts = ", ".join(f"{count:,} {name}" for name, count in counts.items())
            click.echo(f"{counted(total, noun)}: {parts}")


@click.command("import")
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=HEADER",
    help="The column for hash, name, size, time, seeders or leechers. May be repeated.",
)
@db_option
@json_option
def command(
    sources: tuple[str, ...], columns: tuple[str, ...], target: Target, as_json: bool
) -> None:
    """Catalogue .torrent files, or an existing index, without fetching.

    A SOURCE is a .torrent file or a folder of them; JSON Lines from infoant, magnetico or
    bitmagnet; a CSV file with a header; - for either on standard input; magnetico's SQLite file; or
    the URL of magnetico's or bitmagnet's PostgreSQL database.
    """
    settings = quiet_settings()
    reader = Reader(load_rules(settings.rules), settings)
    headings = read_column_option(columns)
    paths = [Path(each) for each in sources if each != "-" and "://" not in each]
    for path in paths:
        if not path.exists():
            raise UsageError(f"{masked(storable(str(path)))} does not exist")
    with_torrents = list(filter(holds_torrents, paths))
    files = torrent_files(with_torrents)
    indexes = [each for each in sources if Path(each) not in with_torrents]
    summary = _Summary()
    with open_catalogue(settings, target, writable=True, create=True) as catalogue:
        if files:
            _import_torrents(files, catalogue, reader, summary)
        for source in indexes:
            _import_index(source, headings, Importer(catalogue, reader), summary)
        waiting = catalogue.read(count_unparsed)
        if indexes and waiting > _MOST_PARSED_NOW:
            names = counted(waiting, "unusual release name")
            note(f"The service will parse {names} in the background, or `infoant migrate` now.")
        else:
            finish_releases(catalogue)
    summary.print("row" if indexes else "file", as_json=as_json)
    if summary.failures:
        raise SystemExit(1)


def _import_torrents(
    files: list[Path], catalogue: Catalogue, reader: Reader, summary: _Summary
) -> None:
    results = import_files(files, catalogue, reader, open_archive(catalogue.settings))
    with progress_bar("Importing", len(files)) as advance_to:
        for done, (path, result) in enumerate(results, 1):
            advance_to(done)
            if result.outcome and result.outcome in FAILURES:
                summary.fail(str(path), result.outcome, result.reason)
                continue
            summary.outcomes[str(result.outcome)] += 1
            if result.outcome == Outcome.SKIPPED:
                # It is shown by its hash, since its name may hold a blocked word.
                note(f"{result.item.text}: skipped: {result.reason}")


def _import_index(source: str, columns: Columns, importer: Importer, summary: _Summary) -> None:
    """Imports one file or database. If that cannot be read to its end, it counts as one failure."""
    name = name_of(source) if "://" in source else source
    before = summary.outcomes.total()
    try:
        with (
            _opened(source, columns) as index,
            progress_bar("Importing", index.length) as advance_to,
        ):

            def fail(row: BadRow) -> None:
                summary.fail(f"{name}: {index.unit} {row.number}", Outcome.INVALID, row.problem)

            for _ in importer.run(index.rows(), fail):
                advance_to(index.position())
            for text in index.take_notes():
                note(text)
    except DatabaseFault:  # The catalogue has failed, and not the source.
        raise
    except InfoantError as error:
        summary.fail(name, Outcome.PARSE_ERROR, str(error))
        if importer.outcomes:
            note(f"The rest of {name} was not read. Importing it again takes up what is missing.")
    except OSError as error:
        summary.fail(name, Outcome.NOT_FOUND, str(error.strerror))
    summary.outcomes += importer.outcomes
    summary.skips += importer.skips
    if summary.outcomes.total() == before:
        note(f"{name} has no rows: nothing to do for it")


@contextmanager
def _opened(source: str, columns: Columns) -> Iterator[Index]:
    with ExitStack() as stack:
        if "://" in source:
            yield stack.enter_context(open_database(source))
            return
        file = stack.enter_context(standard_input() if source == "-" else open_binary(source))
        if file.peek(len(SQLITE_MAGIC)).startswith(SQLITE_MAGIC) and source != "-":
            yield stack.enter_context(open_database(Path(source)))
        else:
            yield TextIndex(source, file, columns)
