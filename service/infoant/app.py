"""Wires the parts of one worker process together from the settings."""

from infoant.access import Access
from infoant.addresses import Guard
from infoant.catalogue.pools import Catalogues
from infoant.catalogue.target import Target
from infoant.desk import Desk
from infoant.errors import BadParameter, BadSetting
from infoant.fetch.client import HttpClient
from infoant.jobs.courier import Courier
from infoant.jobs.history import History
from infoant.jobs.ledger import Ledger
from infoant.jobs.outbox import Outbox
from infoant.jobs.reports import Reports
from infoant.jobs.runner import Runner
from infoant.jobs.storage import open_ledger
from infoant.jobs.vault import Vault, key_from_file
from infoant.lanes import Lanes, source_names
from infoant.pages.profiles import Profiles
from infoant.places import Places
from infoant.rules import Rules
from infoant.settings import Settings
from infoant.soap.callback import CallbackSender
from infoant.soap.endpoint import PATHS, SoapEndpoint
from infoant.torrents.archive import open_archive
from infoant.web.console import Parts, console_app
from infoant.web.monitoring import Monitoring
from infoant.web.router import Router


class App:
    def __init__(
        self, settings: Settings, places: Places, rules: Rules, profiles: Profiles
    ) -> None:
        database = open_ledger(places.ledger)
        vault = open_vault(settings, places)
        ledger = Ledger(database, vault, max_queue=settings.max_queue)
        reports = Reports(database)
        db_guard = Guard.from_list("INFOANT_DB_HOSTS", settings.db_hosts)
        self._catalogues = Catalogues(
            settings, folder=places.catalogues, guard=db_guard, own=console_target(settings)
        )
        history = History(database)
        self._lanes = Lanes(settings, places, rules, profiles, self._catalogues, history)

        callback_guard = Guard.from_list("INFOANT_CALLBACK_HOSTS", settings.callback_hosts)
        sender = CallbackSender(HttpClient(callback_guard), detail=settings.callback_detail)
        courier = Courier(Outbox(database), reports, vault, sender)
        self._runner = Runner(
            database, ledger, vault, courier, keep_seconds=settings.keep_jobs_days * 86_400
        )

        access = Access(settings)
        desk = Desk(
            ledger, reports, self._catalogues, callback_guard, settings.db_type, self._runner.wake
        )
        console = Parts(
            desk, history, console_target(settings), open_archive(settings), source_names(settings)
        )
        monitoring = Monitoring(ledger, reports, access)
        self.wsgi = Router(
            {
                **dict.fromkeys(PATHS, SoapEndpoint(desk, access)),
                "/healthz": monitoring.health,
                "/metrics": monitoring.metrics,
            },
            console_app(console, access, vault.sign),
            access.prefix,
        )

    def start(self) -> None:
        self._runner.start(self._lanes.start(self._runner.shop))

    def stop(self) -> None:
        self._runner.stop()
        self._lanes.stop()
        self._catalogues.close()


def console_target(settings: Settings) -> Target:
    try:
        return Target.from_option(settings.console_db.get_secret_value())
    except BadParameter as error:
        raise BadSetting("INFOANT_CONSOLE_DB", error.problem) from None


def open_vault(settings: Settings, places: Places) -> Vault:
    key = settings.secret_key
    return Vault(key.get_secret_value() if key else key_from_file(places.secret_key))
