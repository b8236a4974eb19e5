"""Wires the parts of one worker process together from the settings."""

from contextlib import ExitStack
from functools import partial

from infoant.api.access import Access
from infoant.api.permissions import Owners, Permissions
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
from infoant.jobs.worker.context import Failover, WorkerContext
from infoant.jobs.worker.runner import Runner
from infoant.net.file_gate import FileGates
from infoant.net.guards import Guard
from infoant.net.stats import SourceStats
from infoant.profiles.loading import Profiles
from infoant.server.background import background_tasks
from infoant.server.bootstrap import console_target, join_cluster, open_job_ledger, own_targets
from infoant.server.kinds import KINDS, SOURCES
from infoant.server.known_secrets import known_secrets
from infoant.server.maintenance import Maintenance
from infoant.server.paths import Paths
from infoant.server.resources import Resources, fetch_loop
from infoant.soap.callback import CallbackSender, callback_writer
from infoant.soap.endpoint import PATHS, SoapEndpoint
from infoant.torrents.hashfiles.geoip import open_geoip
from infoant.torrents.reclassify import Reclassifier
from infoant.torrents.rules import Rules
from infoant.torrents.sources import peers
from infoant.torrents.sources.archive import open_archive
from infoant.torrents.sources.caches import cache_names
from infoant.videos.checks import VideoTables
from infoant.videos.crawl import profile_fields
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
        profiles: Profiles,
        vault: Vault,
        node: str = "",
    ) -> None:
        database = open_job_ledger(settings, paths)
        reports, history, leases = Reports(database, vault), History(database), Leases(database)
        self._member = member = join_cluster(settings, paths, database, vault, node)
        self._leases = leases
        kinds = {kind.lane: kind for kind in KINDS}
        frontier = Frontier({kind.lane: kind.cap for kind in KINDS})
        divisor = member.chunk_divisor if member else lambda: 1
        ledger = Ledger(
            database, vault, max_queue=settings.max_queue, frontier=frontier, chunk_divisor=divisor
        )
        folder = None if member else paths.catalogues
        catalogues = Catalogues(
            settings,
            folder=folder,
            file=paths.catalogue_file,
            guard=Guard.from_list("INFOANT_DB_HOSTS", settings.db_hosts),
            own=own_targets(settings),
            known_secrets=partial(known_secrets, settings),
        )
        videos = VideoTables(settings, catalogues, partial(profile_fields, profiles))
        self._closing = ExitStack()
        self._closing.callback(database.engine.dispose)
        self._closing.callback(catalogues.close)
        callback_guard = Guard.from_list("INFOANT_CALLBACK_HOSTS", settings.callback_hosts)
        sender = CallbackSender(callback_guard, callback_writer(settings))
        archive, stats = open_archive(settings), SourceStats()
        names = cache_names(settings.caches) + [peers.LANE] * settings.dht
        sources = Sources(database, names, in_cluster=bool(member))
        context = WorkerContext(
            ledger,
            vault,
            leases,
            member.failover if member else Failover(),
            Recorder(database, frontier, vault, node),
            Quarantine(database),
            kinds,
            self._wake,
            member.is_receiving if member else lambda: False,
        )
        maintenance = Maintenance(catalogues, Reclassifier(rules, archive), own_targets(settings))
        tasks = [
            PeriodicTask("tending catalogues", maintenance, every=0.5),
            PeriodicTask(
                "noting sources", lambda: sources.save(stats, catalogues.outages()), every=2
            ),
            PeriodicTask("pruning history", history.prune, every=3600),
            *(member.tasks if member else []),
        ]
        local_gates = FileGates(paths.locks, settings.host_connections)
        self._closing.callback(local_gates.close)
        loop = fetch_loop(settings, paths, member.gates if member and node else local_gates)
        self._closing.callback(loop.close)
        permissions = Permissions(
            settings,
            Owners(database),
            folder,
            console=console_target(settings),
            own=own_targets(settings),
        )
        self.service = JobService(
            ledger,
            reports,
            catalogues,
            videos,
            permissions,
            kinds,
            callback_guard,
            settings.db_type,
            self._wake,
            open_geoip(settings.geoip),
        )
        if not node:
            tasks += background_tasks(settings, paths, self.service, database, vault, loop, sources)
        self._consumers: dict[str, Consumer] = {}
        if node or not member:
            shared = Resources(
                settings,
                paths,
                rules,
                profiles,
                catalogues,
                videos,
                stats,
                context.failover,
                loop,
                SOURCES,
            )
            for kind in KINDS:
                self._consumers[kind.lane] = Consumer(kind, shared, settings, context)
            if election := shared.election:
                tasks.append(
                    PeriodicTask("asking peers", election.step, every=0, on_stop=election.resign)
                )
        dispatcher = CallbackDispatcher(Outbox(database), reports, vault, sender)
        self._runner = Runner(
            context,
            dispatcher,
            list(self._consumers.values()),
            tasks,
            keep_seconds=settings.keep_jobs_days * 86_400,
        )

        watches = partial(watch_reports, settings, schedules := Schedules(database))
        console = ConsoleContext(
            self.service,
            history,
            console_target(settings),
            archive,
            sources,
            sign_ins := SignIns(database, vault),
            schedules,
            registry=NodeRegistry(database) if member else None,
            broker_is_up=lambda: not member or member.redis.is_up,
            watches=watches,
        )
        access = Access(settings, sign_ins)
        folders = [] if member else [paths.ledger.parent, paths.catalogues]
        monitoring = Monitoring(
            ledger, reports, access, member.figures if member else dict, folders, watches, sources
        )
        soap = dict.fromkeys(PATHS, SoapEndpoint(self.service, access))
        self.wsgi = WebApplication(console, access, vault.sign, monitoring, soap)

    def start(self) -> None:
        self._runner.start()
        if self._member:
            self._member.start_receiving(self._leases, self._consumers)

    def stop(self) -> None:
        self._runner.stop()
        if self._member:
            self._member.stop_receiving()
        self._closing.close()
        for handler in events.notify_log.handlers:
            handler.flush()

    def _wake(self) -> None:
        self._runner.wake()
        if self._member:
            self._member.wake()
