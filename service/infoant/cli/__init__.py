"""The `infoant` command."""

from importlib import import_module
from keyword import iskeyword
from typing import Any

import click

from infoant import __version__
from infoant.core.errors import InfoantError, UsageError
from infoant.core.system import use_utf8_streams

# Each is a module here with a `command`. Only the one that is called is imported.
_COMMANDS = (
    "serve",
    "worker",
    "crawl",
    "discover",
    "harvest",
    "watch",
    "scrape",
    "import",
    "search",
    "show",
    "export",
    "copy",
    "backup",
    "block",
    "reclassify",
    "rules",
    "profile",
    "migrate",
    "jobs",
    "demo",
)


class _Commands(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        use_utf8_streams()
        # On Windows, click would take `sintel*` in a search, or a glob to follow, for file names.
        return super().main(*arguments, windows_expand_args=False, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        command: click.Command = import_module(f"{__name__}.{module}").command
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
