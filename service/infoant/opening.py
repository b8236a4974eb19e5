"""Opens what the settings name: the ledger, its vault, the cluster and the console's catalogue."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from infoant.catalogue.target import Target
from infoant.errors import BadParameter, BadSetting
from infoant.jobs.leases import Leases
from infoant.jobs.roster import Roster
from infoant.jobs.storage import open_ledger, open_shared_ledger
from infoant.jobs.vault import Vault, key_from_file
from infoant.places import Places
from infoant.settings import Settings
from infoant.sql.database import Database

if TYPE_CHECKING:
    from infoant.cluster import Member


def open_job_ledger(settings: Settings, places: Places) -> Database:
    if not settings.ledger:
        return open_ledger(places.ledger)
    if not all(map(find_spec, ("dramatiq", "redis", "psycopg"))):
        raise BadSetting("INFOANT_LEDGER", "a cluster needs the extra infoant[cluster]")
    return open_shared_ledger(settings.ledger.get_secret_value())


def join_cluster(
    settings: Settings, places: Places, database: Database, leases: Leases, node: str = ""
) -> "Member | None":
    """Raises BadSetting for a process that does not belong there."""
    if not settings.broker:
        return None
    from infoant.cluster import Member

    (roster := Roster(database)).admit(open_vault(settings, places))
    url, connections = settings.broker.get_secret_value(), settings.host_connections
    return Member(url, roster, leases, node=node, locks=places.locks, connections=connections)


def console_target(settings: Settings) -> Target:
    try:
        return Target.from_option(settings.console_db.get_secret_value())
    except BadParameter as error:
        raise BadSetting("INFOANT_CONSOLE_DB", error.problem) from None


def open_vault(settings: Settings, places: Places) -> Vault:
    key = settings.secret_key
    return Vault(key.get_secret_value() if key else key_from_file(places.secret_key))
