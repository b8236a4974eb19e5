"""Who belongs to a cluster: the nodes that have been heard from, and the key that all share."""

import time
import uuid
from typing import NamedTuple

from sqlalchemy import delete, func, insert, select, text

from infoant.core.errors import BadSetting, UsageError
from infoant.core.sql.database import Database
from infoant.core.timers import timers
from infoant.jobs.ledger.tables import cluster, node
from infoant.jobs.ledger.vault import Vault

_FORGET_SECONDS = 24 * 3600
_MAX_CLOCK_ERROR_SECONDS = 2
_HEARD = text(
    "INSERT INTO node (name, heard_at) VALUES (:name, :now) "
    "ON CONFLICT (name) DO UPDATE SET heard_at = :now"
)
_REPORT = text(
    f"WITH heard AS ({_HEARD.text}) "
    "SELECT count(*) + 1 FROM node WHERE name <> :name AND heard_at >= :since"
)


class NodeReport(NamedTuple):
    """A node, and the time of its last heartbeat."""

    name: str
    heard_at: float

    @property
    def is_silent(self) -> bool:
        return self.heard_at < time.time() - timers.node_silence


class NodeRegistry:
    """The ledger's list of a cluster's nodes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def admit(self, vault: Vault) -> None:
        """Checks this process's key and clock against the cluster's. The first process sets the
        key.

        Raises BadSetting.
        """
        proof = vault.sign("the cluster's key")
        with self._database.write(exclusive=True) as connection:
            known = connection.scalar(select(cluster.c.key_proof))
            if not known:
                connection.execute(insert(cluster).values(id=uuid.uuid4().hex[:8], key_proof=proof))
            connection.execute(delete(node).where(node.c.heard_at < time.time() - _FORGET_SECONDS))
            clock = select(func.extract("epoch", func.clock_timestamp()))
            before = time.time()
            theirs = connection.execute(clock).scalar_one()
            after = time.time()
        if known not in (None, proof):
            problem = "is not the key of this cluster; every front and node needs the same one"
            raise BadSetting("INFOANT_SECRET_KEY", problem)
        error = max(before - float(theirs), float(theirs) - after)
        if error > _MAX_CLOCK_ERROR_SECONDS:
            problem = (
                f"its clock is {error:.0f} s from this machine's, and leases need them to agree"
            )
            raise BadSetting("INFOANT_LEDGER", problem)

    def take_name(self, name: str) -> None:
        """Registers a node's name. Raises UsageError if a running node has it.

        It waits a few seconds, to tell a running node from one that was just killed.
        """
        heard_at = select(node.c.heard_at).where(node.c.name == name)
        with self._database.read() as connection:
            before = connection.scalar(heard_at)
        time.sleep(max((before or 0) + 2.5 * timers.heartbeat - time.time(), 0))
        with self._database.write(exclusive=True) as connection:
            if connection.scalar(heard_at) not in (None, before):
                raise UsageError(f"--name: a running node is already called {name!r}")
            connection.execute(_HEARD, {"name": name, "now": time.time()})

    def cluster_id(self) -> str:
        """The cluster's random id, which keeps clusters that share a Redis apart."""
        with self._database.read() as connection:
            return str(connection.execute(select(cluster.c.id)).scalar_one())

    def report(self, name: str) -> int:
        """Records this node's heartbeat, and returns the number of live nodes."""
        now = time.time()
        values = {"name": name, "now": now, "since": now - timers.node_silence}
        # It is one statement, so it needs no transaction around it.
        with self._database.engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            return int(connection.execute(_REPORT, values).scalar_one())

    def leave(self, name: str) -> None:
        """Removes the node.

        If another of its processes goes on, that one's next heartbeat undoes this.
        """
        with self._database.write() as connection:
            connection.execute(delete(node).where(node.c.name == name))

    def nodes(self) -> list[NodeReport]:
        with self._database.read() as connection:
            reports = [NodeReport(*row) for row in connection.execute(select(node))]
        return sorted(reports, key=lambda each: (each.is_silent, each.name))
