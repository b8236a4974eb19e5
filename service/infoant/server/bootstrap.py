"""Opens what the settings name: the ledger, the cluster and the console's catalogue."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from infoant.catalogue.target import Target
from infoant.core.errors import BadParameter, BadSetting
from infoant.core.settings import Settings
from infoant.core.sql.database import Database
from infoant.jobs.ledger.nodes import NodeRegistry
from infoant.jobs.ledger.storage import open_ledger, open_shared_ledger
from infoant.jobs.ledger.vault import Vault
from infoant.server.paths import Paths
from infoant.watches.reports import target_of

if TYPE_CHECKING:
    from infoant.jobs.cluster.member import ClusterMember


def open_job_ledger(settings: Settings, paths: Paths) -> Database:
    if not settings.ledger:
        return open_ledger(paths.ledger)
    if not all(map(find_spec, ("dramatiq", "redis", "psycopg"))):
        raise BadSetting("INFOANT_LEDGER", "a cluster needs the extra infoant[cluster]")
    return open_shared_ledger(settings.ledger.get_secret_value())


def join_cluster(
    settings: Settings,
    paths: Paths,
    database: Database,
    vault: Vault,
    node: str = "",
) -> "ClusterMember | None":
    """This process's part in the cluster, or None outside one.

    Raises BadSetting if its key or its clock is wrong.
    """
    if not settings.broker:
        return None
    from infoant.jobs.cluster.member import ClusterMember

    registry = NodeRegistry(database)
    registry.admit(vault)
    url = settings.broker.get_secret_value()
    connections = settings.host_connections
    return ClusterMember(url, registry, node=node, locks=paths.locks, connections=connections)


def console_target(settings: Settings) -> Target:
    try:
        return Target.from_option(settings.console_db.get_secret_value())
    except BadParameter as error:
        raise BadSetting("INFOANT_CONSOLE_DB", error.problem) from None


def own_targets(settings: Settings) -> list[Target]:
    """The catalogues that the operator has named."""
    return list(dict.fromkeys([console_target(settings), *map(target_of, settings.watch)]))
