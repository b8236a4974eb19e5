"""`infoant rules`: prints the built-in rules, or tries the current ones on a torrent."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click

from infoant.catalogue.target import Target
from infoant.cli.common import db_option, json_option, open_catalogue, quiet_settings
from infoant.cli.output import note, print_json, print_table
from infoant.core.errors import InfoantError, UsageError
from infoant.core.settings import Settings
from infoant.core.stages import run_alone
from infoant.core.text import counted, size
from infoant.net.decoding import BadContent
from infoant.torrents.imports.torrent_files import open_torrent_file
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.metadata.envelope import NotATorrent
from infoant.torrents.metadata.parsing import UnreadableTorrent, read_metadata
from infoant.torrents.rules import BUILT_IN, Rules, load_rules
from infoant.torrents.storage.rows import RawFile
from infoant.torrents.storage.stored import with_hashes


class _Torrent(NamedTuple):
    """What the rules are given of a torrent, from its file or from its rows."""

    raw_name: str
    files: list[RawFile]
    file_count: int
    total_size: int
    private: bool


@click.group("rules", invoke_without_command=True)
@click.pass_context
def command(context: click.Context) -> None:
    """Print the built-in rules, as a start for your own."""
    if not context.invoked_subcommand:
        click.echo(BUILT_IN.read_bytes(), nl=False)


@command.command("test")
@click.argument("given", metavar="FILE|HASH")
@db_option
@json_option
def test(given: str, target: Target, as_json: bool) -> None:
    """Show which rules apply to a .torrent file or a catalogued torrent, and why.

    It uses INFOANT_RULES, and stores nothing.
    """
    settings = quiet_settings()
    rules = load_rules(settings.rules)
    infohash = parse_infohash(given.strip())
    torrent = _from_catalogue(infohash, settings, target) if infohash else _from_file(Path(given))
    if rules.refuse(torrent.raw_name, (file.raw_path for file in torrent.files)):
        report: dict[str, Any] = {"outcome": "skipped: it has a refused term"}
    else:
        report = _report(rules, torrent, settings)
    if as_json:
        print_json(report)
    else:
        print_table(_lines(report))
    missing = torrent.file_count - len(torrent.files)
    if missing:
        note(f"The catalogue has no row for {counted(missing, 'file')}, which no rule could see.")


def _from_file(path: Path) -> _Torrent:
    try:
        metadata = read_metadata(open_torrent_file(path))
    except OSError as error:
        raise UsageError(f"{path} is no hash, and cannot be read: {error.strerror}") from None
    except (NotATorrent, BadContent) as error:
        raise InfoantError(f"{path} is {error}") from None
    except UnreadableTorrent as error:
        raise InfoantError(f"{path}: {error}") from None
    files = [RawFile(position, *file) for position, file in enumerate(metadata.files)]
    return _Torrent(metadata.name, files, len(files), metadata.total_size, metadata.private)


def _from_catalogue(infohash: str, settings: Settings, target: Target) -> _Torrent:
    with open_catalogue(settings, target, writable=False) as catalogue:
        found = catalogue.read(partial(with_hashes, hashes=[infohash]))
    if not found:
        raise InfoantError(f"{infohash} is not in {target}; give its .torrent file")
    row = found[0]
    return _Torrent(row.raw_name, row.raw_files, row.file_count, row.total_size, row.private)


def _report(rules: Rules, torrent: _Torrent, settings: Settings) -> dict[str, Any]:
    """Returns what the rules make of a torrent, with their reasons."""
    described = run_alone(
        rules.describe(
            torrent.raw_name,
            torrent.files,
            torrent.total_size,
            private=torrent.private,
            complete=len(torrent.files) == torrent.file_count,
        )
    )
    skipping = rules.skipping(described.labels)
    outcome = f"skipped: labelled {skipping}" if skipping else "stored"
    if 0 < settings.max_files < torrent.file_count and settings.over_max_files == "skip":
        outcome = f"skipped: more files than INFOANT_MAX_FILES ({settings.max_files:,})"
    return {
        "raw_name": torrent.raw_name,
        "name": described.name,
        "category": described.category,
        "bytes_by_category": rules.bytes_by_category(described),
        "subcategory": described.subcategory,
        "language": described.language,
        "language_shown_by": rules.language_clue(described.name),
        "labels": [
            {
                "name": name,
                "action": rules.labels[name].action,
                "why": met.condition.in_words,
                "file": met.file and met.file.path,
            }
            for name, met in described.labels.items()
        ],
        "advertising": [
            {"path": file.raw_path, "why": rule.what} for file, rule in described.adverts.items()
        ],
        "outcome": outcome,
    }


def _lines(report: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields a report's facts as captions and texts."""
    if "name" in report:
        is_cleaned = report["name"] != report["raw_name"]
        yield "name", report["name"] + (f" (site_names: from {report['raw_name']})" * is_cleaned)
        weights = (f"{size(each)} {name}" for name, each in report["bytes_by_category"].items())
        yield "category", f"{report['category']} ({', '.join(weights)})"
        if report["subcategory"]:
            yield "subcategory", report["subcategory"]
        clue = report["language"] != "en" and report["language_shown_by"]
        yield "language", report["language"] + (f" (by {clue!r})" if clue else "")
        for label in report["labels"]:
            file = f": {label['file']}" if label["file"] else ""
            yield "label", f"{label['name']} ({label['action']}): {label['why']}{file}"
        for advert in report["advertising"]:
            yield "advertising", f"{advert['path']} ({advert['why'] or 'a rule without `what`'})"
    yield "outcome", report["outcome"]
