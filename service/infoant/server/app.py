"""Wires the parts of one worker process together from the settings."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from infoant.api.access import Access
from infoant.api.permissions import Owners, Permissions
from infoant.api.sent_forms import SentForms
from infoant.api.service import JobService
from infoant.api.sign_ins import SignIns
from infoant.catalogue.pools import Catalogues
from infoant.core import events
from infoant.core.periodic import PeriodicTask
from infoant.core.settings import Settings
from infoant.jobs.ledger.frontier import Frontier
from infoant.jobs.ledger.history import History
from infoant.jobs.ledger.jobs import Ledger
from infoant.jobs.ledger.leases import Leases
from infoant.jobs.ledger.nodes import NodeRegistry
from infoant.jobs.ledger.outbox import Outbox
from infoant.jobs.ledger.quarantine import Quarantine
from infoant.jobs.ledger.recording import Recorder
from infoant.jobs.ledger.reports import Reports
from infoant.jobs.ledger.sources import Sources
from infoant.jobs.ledger.vault import Vault
from infoant.jobs.worker.callbacks import CallbackDispatcher
from infoant.jobs.worker.consumer import Consumer
from infoant.jobs.worker.context import Broker, Failover, WorkerContext, require_masters_settings
from infoant.jobs.worker.runner import Runner
from infoant.net.file_gate import FileGates
from infoant.net.guards import Guard
from infoant.net.loop import FetchLoop
from infoant.net.stats import SourceStats
from infoant.profiles.loading import ProfilesByMaster
from infoant.server.background import background_tasks
from infoant.server.bootstrap import console_target, join_cluster, open_job_ledger, own_targets
from infoant.server.kinds import KINDS, SOURCES
from infoant.server.known_secrets import known_secrets
from infoant.server.maintenance import Maintenance
from infoant.server.paths import Paths
from infoant.server.resources import Resources, fetch_loop
from infoant.soap.callback import CallbackSender, callback_writers
from infoant.soap.endpoint import PATHS, SoapEndpoint
from infoant.torrents.hashfiles.geoip import open_geoip
from infoant.torrents.reclassify import Reclassifier
from infoant.torrents.rules import Rules
from infoant.torrents.sources import peers
from infoant.torrents.sources.archive import open_archive
from infoant.torrents.sources.caches import cache_names
from infoant.videos.checks import VideoTables
from infoant.watches.reports import watch_reports
from infoant.watches.schedules import Schedules
from infoant.web.application import WebApplication
from infoant.web.console.context import ConsoleContext
from infoant.web.monitoring import Monitoring


class App:
    """One worker process: its WSGI application and its background threads.

    In a cluster, an app without a `node` name is a front: it takes calls but does not crawl.
    """

    def __init__(
        self,
        settings: Settings,
        paths: Paths,
        rules: Rules,
        profiles: ProfilesByMaster,
        vault: Vault,
        node: str = "",
        *,
        tell_workers: Callable[[], None] = lambda: None,
    ) -> None:
        """`tell_workers` tells the service's other workers that a call has changed the ledger."""
        self._tell_workers = tell_workers
        self._settings = settings
        self._paths = paths
        self._vault = vault
        self._node = node
        self._closing = ExitStack()
        self._database = open_job_ledger(settings, paths)
        self._closing.callback(self._database.engine.dispose)
        self._member = join_cluster(settings, paths, self._database, vault, node)
        self._frontier = Frontier({kind.lane: kind.cap for kind in KINDS})
        self._stats = SourceStats()
        source_names = cache_names(settings.caches) + ([peers.LANE] if settings.dht else [])
        self._sources = Sources(self._database, source_names, in_cluster=bool(self._member))
        self._archive = open_archive(settings)
        self._loop = self._make_fetch_loop()
        self.service = self._make_service(profiles)
        self._tasks = self._make_tasks(rules)
        self._context = self._make_worker_context()
        self._consumers: dict[str, Consumer] = {}
        if node or not self._member:
            self._add_consumers(rules, profiles)
        self._runner = self._make_runner()
        self.wsgi = self._make_web_application(rules)

    def start(self) -> None:
        self._runner.start()

    def stop(self) -> None:
        """Hands all work back to the ledger, and closes the connections."""
        self._runner.stop()
        self._closing.close()
        for handler in events.notify_log.handlers:
            handler.flush()

    def poll_ledger(self) -> None:
        """Looks for work now, since another worker may have changed the ledger."""
        self._runner.poll_now()

    def _wake_all_workers(self) -> None:
        self._wake()
        self._tell_workers()

    def _wake(self) -> None:
        self._runner.wake()
        self._context.broker.note_change()

    def _make_broker(self, leases: Leases) -> Broker:
        if not self._member:
            return Broker(leases)
        # Imported here because only a cluster has Dramatiq installed.
        from infoant.jobs.cluster.messaging import Messaging

        messaging = Messaging(self._member, leases, lambda: self._runner.wake_consumers())
        self._tasks += messaging.tasks
        return messaging

    def _make_fetch_loop(self) -> FetchLoop:
        """The loop that runs all transfers. On a node, its host limits are the whole cluster's."""
        local_gates = FileGates(self._paths.locks, self._settings.host_connections)
        self._closing.callback(local_gates.close)
        gates = self._member.gates if self._member and self._node else local_gates
        loop = fetch_loop(self._settings, self._paths, gates)
        self._closing.callback(loop.close)
        return loop

    def _make_service(self, profiles: ProfilesByMaster) -> JobService:
        """The parts with which calls are answered."""
        settings = self._settings
        own = own_targets(settings)
        folder = None if self._member else self._paths.catalogues
        catalogues = Catalogues(
            settings,
            folder=folder,
            file=self._paths.catalogue_file,
            guard=Guard.from_list("INFOANT_DB_HOSTS", settings.db_hosts),
            own=own,
            known_secrets=partial(known_secrets, settings),
        )
        self._closing.callback(catalogues.close)
        ledger = Ledger(
            self._database,
            self._vault,
            max_queue=settings.max_queue,
            frontier=self._frontier,
            chunk_divisor=self._member.chunk_divisor if self._member else lambda: 1,
        )
        owners = Owners(self._database)
        return JobService(
            ledger,
            Reports(self._database, self._vault),
            catalogues,
            VideoTables(settings, catalogues, profiles),
            Permissions(settings, owners, folder, console=console_target(settings), own=own),
            {kind.lane: kind for kind in KINDS},
            Guard.from_list("INFOANT_CALLBACK_HOSTS", settings.callback_hosts),
            settings,
            self._wake_all_workers,
            open_geoip(settings.geoip),
        )

    def _make_worker_context(self) -> WorkerContext:
        member = self._member
        leases = Leases(self._database)
        return WorkerContext(
            self.service.ledger,
            self._vault,
            leases,
            self._make_broker(leases),
            member.failover if member else Failover(),
            Recorder(
                self._database,
                self._frontier,
                self._vault,
                self._node,
                [kind.closing_step for kind in KINDS if kind.closing_step],
            ),
            Quarantine(self._database),
            self.service.kinds,
            self._wake,
            self.service.catalogues.outage_of,
            partial(require_masters_settings, self._settings),
        )

    def _make_tasks(self, rules: Rules) -> list[PeriodicTask]:
        """The upkeep that runs in the background and, unless this is a node, the watches."""
        catalogues = self.service.catalogues
        reclassifier = Reclassifier(rules, self._archive)
        maintenance = Maintenance(catalogues, reclassifier, own_targets(self._settings))

        def note_sources() -> None:
            self._sources.save(self._stats, catalogues.outages())

        tasks = [
            PeriodicTask("tending catalogues", maintenance, every=0.5),
            PeriodicTask("noting sources", note_sources, every=2),
            PeriodicTask("pruning history", History(self._database).prune, every=3600),
        ]
        if self._member:
            tasks += self._member.tasks
        if not self._node:
            tasks += background_tasks(
                self._settings,
                self._paths,
                self.service,
                self._database,
                self._vault,
                self._loop,
                self._sources,
            )
        return tasks

    def _add_consumers(self, rules: Rules, profiles: ProfilesByMaster) -> None:
        """Makes this process crawl: a consumer for each lane, and the DHT node if that is on."""
        shared = Resources(
            self._settings,
            self._paths,
            rules,
            profiles,
            self.service.catalogues,
            self.service.videos,
            self._stats,
            self._context.failover,
            self._loop,
            SOURCES,
        )
        for kind in KINDS:
            self._consumers[kind.lane] = Consumer(kind, shared, self._settings, self._context)
        election = shared.election
        if election:
            task = PeriodicTask("asking peers", election.step, every=0, on_stop=election.resign)
            self._tasks.append(task)

    def _make_runner(self) -> Runner:
        sender = CallbackSender(self.service.callback_guard, callback_writers(self._settings))
        outbox = Outbox(self._database)
        return Runner(
            self._context,
            CallbackDispatcher(
                outbox, self.service.reports, self._vault, sender, self._context.require_settings
            ),
            list(self._consumers.values()),
            self._tasks,
            keep_seconds=self._settings.keep_jobs_days * 86_400,
        )

    def _make_web_application(self, rules: Rules) -> WebApplication:
        """SOAP, the console, the feeds and the monitoring routes."""
        member = self._member
        schedules = Schedules(self._database)
        sign_ins = SignIns(self._database, self._vault)
        access = Access(self._settings, sign_ins)
        watches = partial(watch_reports, self._settings, schedules)
        console = ConsoleContext(
            self.service,
            History(self._database),
            console_target(self._settings),
            self._archive,
            self._sources,
            sign_ins,
            SentForms(self._database, self._vault),
            schedules,
            rules,
            registry=NodeRegistry(self._database) if member else None,
            broker_is_up=lambda: not member or member.redis.is_up,
            watches=watches,
        )
        monitoring = Monitoring(
            self.service.ledger,
            self.service.reports,
            access,
            member.figures if member else dict,
            [] if member else [self._paths.ledger.parent, self._paths.catalogues],
            watches,
            self._sources,
        )
        soap = dict.fromkeys(PATHS, SoapEndpoint(self.service, access))
        return WebApplication(console, access, self._vault.sign, monitoring, soap)
