"""Wires the parts of one worker process together from the settings."""

from functools import partial

from infoant.access import Access
from infoant.addresses import Guard
from infoant.catalogue.pools import Catalogues
from infoant.desk import Desk
from infoant.fetch.client import HttpClient
from infoant.fetch.limits import HostLimits
from infoant.fetch.meter import Meter
from infoant.jobs.chore import Chore
from infoant.jobs.courier import Courier
from infoant.jobs.history import History
from infoant.jobs.leases import Leases
from infoant.jobs.ledger import Ledger
from infoant.jobs.outbox import Outbox
from infoant.jobs.recording import Recorder
from infoant.jobs.relief import Relief
from infoant.jobs.reports import Reports
from infoant.jobs.roster import Roster
from infoant.jobs.runner import Runner
from infoant.jobs.shift import Workshop
from infoant.jobs.suspects import Trials
from infoant.jobs.vault import Vault
from infoant.lanes import Lanes, host_limits, source_names
from infoant.opening import console_target, join_cluster, open_job_ledger, open_vault
from infoant.pages.profiles import Profiles
from infoant.places import Places
from infoant.rules import Rules
from infoant.settings import Settings
from infoant.soap.callback import CallbackSender
from infoant.soap.endpoint import PATHS, SoapEndpoint
from infoant.torrents.archive import open_archive
from infoant.torrents.reclassify import Reclassifier
from infoant.torrents.upkeep import Upkeep
from infoant.web.console import Parts, console_app
from infoant.web.monitoring import Monitoring
from infoant.web.router import Door, Router


class App:
    """It crawls, unless it is in a cluster and has no `node` name: then it is a front."""

    def __init__(
        self, settings: Settings, places: Places, rules: Rules, profiles: Profiles, node: str = ""
    ) -> None:
        database, vault = open_job_ledger(settings, places), open_vault(settings, places)
        reports, history, leases = Reports(database), History(database), Leases(database)
        self._member = member = join_cluster(settings, places, database, leases, node)
        spread = member.spread if member else lambda: 1
        ledger = Ledger(database, vault, max_queue=settings.max_queue, spread=spread)
        self._catalogues = catalogues = Catalogues(
            settings,
            folder=None if member else places.catalogues,
            guard=Guard.from_list("INFOANT_DB_HOSTS", settings.db_hosts),
            own=console_target(settings),
        )
        callback_guard = Guard.from_list("INFOANT_CALLBACK_HOSTS", settings.callback_hosts)
        sender = CallbackSender(HttpClient(callback_guard), detail=settings.callback_detail)
        archive, meter = open_archive(settings), Meter()
        shop = Workshop(
            ledger,
            vault,
            leases,
            member.queues if member else leases,
            member.relief if member else Relief(),
            Recorder(database, node),
            Trials(database),
            self._wake,
        )
        chores = [
            Chore(
                "tending catalogues", Upkeep(catalogues, Reclassifier(rules, archive)), every=0.5
            ),
            Chore("noting sources", partial(history.take_readings, meter), every=2),
            Chore("pruning history", history.prune, every=3600),
            *(member.chores if member else []),
        ]
        lanes = []
        if node or not member:
            limits = (
                HostLimits(member.gates, rate=settings.host_rate)
                if member
                else host_limits(settings, places)
            )
            work = Lanes(settings, places, rules, profiles, catalogues, limits, meter)
            lanes, chores = work.lanes(shop), chores + work.chores
        courier = Courier(Outbox(database), reports, vault, sender)
        self._runner = Runner(
            shop, courier, lanes, chores, keep_seconds=settings.keep_jobs_days * 86_400
        )

        desk = Desk(ledger, reports, catalogues, callback_guard, settings.db_type, self._wake)
        console = Parts(
            desk,
            history,
            console_target(settings),
            archive,
            source_names(settings),
            roster=Roster(database) if member else None,
            broker_is_up=lambda: not member or member.link.is_up,
        )
        access = Access(settings)
        monitoring = Monitoring(ledger, reports, access, member.figures if member else dict)
        self.wsgi = _doors(console, monitoring, access, vault)

    def start(self) -> None:
        self._runner.start()

    def stop(self) -> None:
        self._runner.stop()
        self._catalogues.close()

    def _wake(self) -> None:
        self._runner.wake()
        if self._member:
            self._member.wake()


def _doors(parts: Parts, monitoring: Monitoring, access: Access, vault: Vault) -> Router:
    doors: dict[str, Door] = {
        **dict.fromkeys(PATHS, SoapEndpoint(parts.desk, access)),
        "/healthz": monitoring.health,
        "/metrics": monitoring.metrics,
    }
    return Router(doors, console_app(parts, access, vault.sign), access.prefix)
