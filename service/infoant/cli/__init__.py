"""The `infoant` command."""

import gc
from importlib import import_module
from keyword import iskeyword
from types import ModuleType
from typing import Any

import click

from infoant import __version__
from infoant.core.errors import InfoantError, UsageError
from infoant.core.system import use_utf8_streams

# Each command's summary. The command itself is `command` in the module of that name, which is
# imported only when it is called, so that listing the commands is quick.
_COMMANDS = {
    "serve": "Run the SOAP service.",
    "worker": "Run a crawl node of a cluster.",
    "crawl": "Fetch and catalogue torrents by their hashes.",
    "discover": "Crawl sites, feeds and sitemaps for torrents and records.",
    "harvest": "Collect hashes from the DHT, and submit them to the service.",
    "watch": "List the watches in infoant.toml, with their last and next runs.",
    "scrape": "Ask trackers how many seeders and leechers each torrent has.",
    "import": "Catalogue .torrent files, or an existing index, without fetching.",
    "search": "Find torrents by words, or by a hash or magnet link.",
    "show": "Show one catalogued torrent and its files.",
    "export": "Write out all torrents or records, or those that match.",
    "copy": "Copy the catalogue --db into another.",
    "backup": "Save the ledger and the embedded catalogues to a folder.",
    "block": "Delete torrents from a catalogue, and keep them out.",
    "prune": "Delete the torrents that `search` finds by WORDS and the filters.",
    "reclassify": "Apply the rules again to what is stored, without fetching.",
    "rules": "Print the built-in rules, as a start for your own.",
    "profile": "Work on site profiles.",
    "migrate": "Make a catalogue's tables, or bring them up to date.",
    "jobs": "List the ledger's jobs, newest first, or show or cancel one.",
    "demo": "Run the whole loop on loopback, with made-up torrents.",
}


def _import_quickly(name: str) -> ModuleType:
    """Imports a module with the garbage collector paused.

    What imports create lives until the process ends, so searching it for garbage, then or later,
    only costs time.
    """
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()


class _Commands(click.Group):
    """The group of commands. It imports them on demand, and turns errors into exit codes."""

    def main(self, *arguments: Any, **options: Any) -> Any:
        use_utf8_streams()
        # On Windows, click would take `sintel*` in a search, or a glob to follow, for file names.
        return super().main(*arguments, windows_expand_args=False, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        command: click.Command = _import_quickly(f"{__name__}.{module}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InfoantError as error:
            failure = click.ClickException(str(error))
            failure.exit_code = 2 if isinstance(error, UsageError) else 1  # type: ignore[misc]
            raise failure from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="infoant")
def main() -> None:
    """Catalogue torrent metadata, as a SOAP service or from the command line."""
