"""`infoant rules`: prints the built-in rules."""

import click

from infoant.torrents.rules import BUILT_IN


@click.command("rules")
def command() -> None:
    """Print the built-in rules, as a start for your own."""
    click.echo(BUILT_IN.read_bytes(), nl=False)
