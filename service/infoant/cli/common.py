"""What several commands share: options, settings, and opening a catalogue."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.checks import check_catalogue
from infoant.catalogue.pools import Catalogues
from infoant.catalogue.target import Target
from infoant.cli.output import progress_bar
from infoant.core.errors import BadParameter, BadSetting, DatabaseUnusable, InfoantError, UsageError
from infoant.core.settings import Settings
from infoant.core.settings.loading import load_settings
from infoant.logs import configure_logging
from infoant.net.guards import ANYWHERE
from infoant.server.paths import Paths
from infoant.torrents.storage.releases import count_unparsed

if TYPE_CHECKING:
    from infoant.watches.logs.sources import FetcherFor

Command = TypeVar("Command", bound=Callable[..., Any])

_MASTER = "infoant.master"  # the key of --master in click's context


def _keep_master(context: click.Context, _: click.Parameter, name: str | None) -> None:
    context.meta[_MASTER] = name


master_option = click.option(
    "--master",
    metavar="NAME",
    expose_value=False,
    callback=_keep_master,
    help="Use the tables and profiles that [master.NAME] sets.",
)


def _read_target(_context: object, _option: object, value: str | None) -> Target:
    if value is not None:
        return Target.from_option(value)
    try:
        return Target.from_option(load_settings().console_db.get_secret_value())
    except BadParameter as error:
        raise BadSetting("INFOANT_CONSOLE_DB", error.problem) from None


_target_option = click.option(
    "--db",
    "target",
    envvar="INFOANT_DB",
    metavar="NAME_OR_URL",
    callback=_read_target,
    help="An embedded catalogue's name, or an SQLAlchemy URL.  [default: INFOANT_CONSOLE_DB]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask before deleting.")


def db_option(command: Command) -> Command:
    """Adds --db, and --master, which says where in that database the tables lie."""
    return _target_option(master_option(command))


def chosen_master() -> str | None:
    """Returns the value of the running command's --master."""
    context = click.get_current_context(silent=True)
    return context.meta.get(_MASTER) if context else None


class _NamesItsDatabase(DatabaseUnusable):
    """An error whose message already says which database it is about."""


def quiet_settings() -> Settings:
    """Returns the settings, with logging set up for a command that shows its own progress.

    With --master, they are that master's.
    """
    settings = load_settings()
    master = chosen_master()
    if master:
        if master not in settings.master:
            raise UsageError(f"--master: the settings have no [master.{master}]")
        settings = settings.for_master(master)
    configure_logging(settings, quiet=True)
    return settings


def confirm(question: str) -> None:
    """Raises InfoantError unless the user agrees."""
    try:
        click.confirm(question, abort=True, err=True)
    except click.Abort:
        raise InfoantError(
            "nothing was changed; to go ahead without being asked, give --yes"
        ) from None


@contextmanager
def own_fetchers(settings: Settings) -> Iterator["FetcherFor"]:
    """Gives a function that returns a fetcher for an address that the operator has named.

    The fetch loop starts with its first use, so a private service can be forked before that.
    """
    from infoant.server.resources import fetch_loop, own_fetcher  # most commands need neither

    paths = Paths.within(settings.data_dir)
    with ExitStack() as stack:
        loop = cache(lambda: stack.enter_context(closing(fetch_loop(settings, paths))))
        yield lambda url: own_fetcher(settings, loop(), url)


@contextmanager
def open_catalogue(
    settings: Settings,
    target: Target,
    *,
    writable: bool,
    create: bool = False,
) -> Iterator[Catalogue]:
    """Opens a catalogue, after waiting for any migration.

    A missing catalogue is made only with `create`, so that a mistyped name is an error.
    """
    catalogues = catalogue_pools(settings)
    if not create:
        catalogues.require_file(target)
    try:
        with closing(catalogues.build(target)) as catalogue:
            catalogue.try_once(
                partial(check_catalogue, create=create, writable=writable, waits=True)
            )
            yield catalogue
    except _NamesItsDatabase:  # it is about another catalogue, as when copying
        raise
    except DatabaseUnusable as error:
        raise _NamesItsDatabase(f"{target}: {error}") from None


def catalogue_pools(settings: Settings, own: Collection[Target] = ()) -> Catalogues:
    """Returns a command's access to catalogues, which may be on any host."""
    folder = Paths.within(settings.data_dir).catalogues
    secrets = partial(_known_secrets, settings)
    return Catalogues(settings, folder=folder, guard=ANYWHERE, own=own, known_secrets=secrets)


def _known_secrets(settings: Settings, target: Target) -> set[str]:
    from infoant.server.known_secrets import known_secrets  # needed only after an upgrade

    return known_secrets(settings, target)


def finish_releases(catalogue: Catalogue) -> None:
    """Parses the release names that are waiting, as a service would in the background."""
    from infoant.torrents.releases import parse_waiting  # most commands do not need the rules

    waiting = catalogue.read(count_unparsed)
    if waiting:
        with progress_bar("Reading release names", waiting) as advance_to:
            done = 0
            while done < waiting and (parsed := parse_waiting(catalogue)):
                done += parsed
                advance_to(done)
