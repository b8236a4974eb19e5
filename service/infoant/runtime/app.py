"""Wires the parts of one worker process together from the settings."""

from functools import partial

from infoant.api.access import Access
from infoant.api.service import JobService
from infoant.catalogue.pools import Catalogues
from infoant.fetch.client import HttpClient
from infoant.fetch.limits import HostLimits
from infoant.fetch.stats import SourceStats
from infoant.ledger.history import History
from infoant.ledger.jobs import Ledger
from infoant.ledger.leases import Leases
from infoant.ledger.nodes import NodeRegistry
from infoant.ledger.outbox import Outbox
from infoant.ledger.quarantine import Quarantine
from infoant.ledger.recording import Recorder
from infoant.ledger.reports import Reports
from infoant.ledger.vault import Vault
from infoant.pages.profiles import Profiles
from infoant.rules import Rules
from infoant.runtime.bootstrap import console_target, join_cluster, open_job_ledger, open_vault
from infoant.runtime.kinds import Lanes, host_limits, source_names
from infoant.runtime.paths import Paths
from infoant.settings import Settings
from infoant.soap.callback import CallbackSender
from infoant.soap.endpoint import PATHS, SoapEndpoint
from infoant.torrents.archive import open_archive
from infoant.torrents.maintenance import Maintenance
from infoant.torrents.reclassify import Reclassifier
from infoant.util.addresses import Guard
from infoant.web.console import ConsoleContext, console_app
from infoant.web.monitoring import Monitoring
from infoant.web.router import Handler, Router
from infoant.worker.callbacks import CallbackDispatcher
from infoant.worker.context import Failover
from infoant.worker.executor import WorkerContext
from infoant.worker.periodic import PeriodicTask
from infoant.worker.runner import Runner


class App:
    """It crawls, unless it is in a cluster and has no `node` name: then it is a front."""

    def __init__(
        self, settings: Settings, paths: Paths, rules: Rules, profiles: Profiles, node: str = ""
    ) -> None:
        database, vault = open_job_ledger(settings, paths), open_vault(settings, paths)
        reports, history, leases = Reports(database), History(database), Leases(database)
        self._member = member = join_cluster(settings, paths, database, leases, node)
        chunk_divisor = member.chunk_divisor if member else lambda: 1
        ledger = Ledger(database, vault, max_queue=settings.max_queue, chunk_divisor=chunk_divisor)
        self._catalogues = catalogues = Catalogues(
            settings,
            folder=None if member else paths.catalogues,
            guard=Guard.from_list("INFOANT_DB_HOSTS", settings.db_hosts),
            own=console_target(settings),
        )
        callback_guard = Guard.from_list("INFOANT_CALLBACK_HOSTS", settings.callback_hosts)
        sender = CallbackSender(HttpClient(callback_guard), detail=settings.callback_detail)
        archive, stats = open_archive(settings), SourceStats()
        context = WorkerContext(
            ledger,
            vault,
            leases,
            member.queues if member else leases,
            member.failover if member else Failover(),
            Recorder(database, node),
            Quarantine(database),
            self._wake,
        )
        tasks = [
            PeriodicTask(
                "tending catalogues",
                Maintenance(catalogues, Reclassifier(rules, archive)),
                every=0.5,
            ),
            PeriodicTask("noting sources", partial(history.save_source_stats, stats), every=2),
            PeriodicTask("pruning history", history.prune, every=3600),
            *(member.tasks if member else []),
        ]
        lanes = []
        if node or not member:
            limits = (
                HostLimits(member.gates, rate=settings.host_rate)
                if member
                else host_limits(settings, paths)
            )
            work = Lanes(settings, paths, rules, profiles, catalogues, limits, stats)
            lanes, tasks = work.lanes(context), tasks + work.tasks
        dispatcher = CallbackDispatcher(Outbox(database), reports, vault, sender)
        self._runner = Runner(
            context, dispatcher, lanes, tasks, keep_seconds=settings.keep_jobs_days * 86_400
        )

        service = JobService(
            ledger, reports, catalogues, callback_guard, settings.db_type, self._wake
        )
        console = ConsoleContext(
            service,
            history,
            console_target(settings),
            archive,
            source_names(settings),
            registry=NodeRegistry(database) if member else None,
            broker_is_up=lambda: not member or member.redis.is_up,
        )
        access = Access(settings)
        monitoring = Monitoring(ledger, reports, access, member.figures if member else dict)
        self.wsgi = _handlers(console, monitoring, access, vault)

    def start(self) -> None:
        self._runner.start()

    def stop(self) -> None:
        self._runner.stop()
        self._catalogues.close()

    def _wake(self) -> None:
        self._runner.wake()
        if self._member:
            self._member.wake()


def _handlers(
    parts: ConsoleContext, monitoring: Monitoring, access: Access, vault: Vault
) -> Router:
    handlers: dict[str, Handler] = {
        **dict.fromkeys(PATHS, SoapEndpoint(parts.service, access)),
        "/healthz": monitoring.health,
        "/metrics": monitoring.metrics,
    }
    return Router(handlers, console_app(parts, access, vault.sign), access.prefix)
