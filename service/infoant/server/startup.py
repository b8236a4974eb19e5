"""Checks all that could stop a worker from starting, so that the error is reported once."""

import gc
import ssl
import sys
from dataclasses import dataclass, field

from infoant.core.errors import BadSetting
from infoant.core.settings import Settings
from infoant.core.system import CAN_FORK, raise_open_file_limit, use_one_heap
from infoant.jobs.ledger.nodes import NodeRegistry
from infoant.jobs.ledger.sealing import seal_old_jobs
from infoant.profiles.loading import ProfilesByMaster
from infoant.server.app import App
from infoant.server.bootstrap import console_target, join_cluster, open_job_ledger
from infoant.server.change_signal import ChangeSignal
from infoant.server.paths import Paths
from infoant.server.secret_key import SecretKey
from infoant.soap.callback import callback_writers
from infoant.torrents.dht.node import libtorrent
from infoant.torrents.hashfiles.geoip import open_geoip
from infoant.torrents.rules import Rules, load_rules
from infoant.torrents.sources.archive import open_archive
from infoant.videos.fields import require_known_fields
from infoant.watches.reports import check_watch


@dataclass(frozen=True)
class Startup:
    """What is read once, so that all workers have the same, and a bad edit stops no new one."""

    settings: Settings
    paths: Paths
    key: SecretKey
    rules: Rules
    profiles: ProfilesByMaster
    node: str
    changes: ChangeSignal = field(default_factory=ChangeSignal)

    def start_app(self) -> App:
        tune_interpreter()
        app = App(
            self.settings,
            self.paths,
            self.rules,
            self.profiles,
            self.key.vault,
            self.node,
            tell_workers=self.changes.send,
        )
        app.start()
        self.changes.subscribe(app.poll_ledger)
        return app


def prepare(settings: Settings, paths: Paths, node: str = "") -> Startup:
    """Reads and checks all that the workers need. `node` is the name of a cluster's crawl node."""
    paths.create()
    database = open_job_ledger(settings, paths)
    key = SecretKey(settings, paths.secret_key, database)
    member = join_cluster(settings, paths, database, key.vault)
    if member:
        member.redis.check()
    seal_old_jobs(database, key.vault)  # only now that the key is known to be the cluster's
    open_archive(settings)
    console_target(settings)
    open_geoip(settings.geoip)
    for watch in settings.watch:
        check_watch(watch)
    if settings.dht:
        libtorrent()
    rules = load_rules(settings.rules)
    profiles = ProfilesByMaster(settings)
    require_known_fields(settings, profiles)
    callback_writers(settings)
    _check_tls(settings)
    if node:
        NodeRegistry(database).take_name(node)
    database.engine.dispose()
    raise_open_file_limit()
    return Startup(settings, paths, key, rules, profiles, node)


def _check_tls(settings: Settings) -> None:
    """Checks that the certificate and its key can be loaded. Raises BadSetting."""
    if settings.tls_key and not settings.tls_cert:
        raise BadSetting("INFOANT_TLS_KEY", "needs INFOANT_TLS_CERT too")
    if not settings.tls_cert:
        return
    if not CAN_FORK:
        problem = "waitress, the server on Windows, has no TLS; put a reverse proxy in front"
        raise BadSetting("INFOANT_TLS_CERT", problem)
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(settings.tls_cert, settings.tls_key, password=lambda: "")
    except OSError:
        problem = "it and INFOANT_TLS_KEY are not a PEM certificate and its unencrypted key"
        raise BadSetting("INFOANT_TLS_CERT", problem) from None


def tune_interpreter() -> None:
    """Tunes Python for a long-lived process with many threads.

    Call it after the imports, and before threads start.
    """
    gc.freeze()  # or each full collection would scan all the libraries, and stall every thread
    gc.set_threshold(20_000)
    sys.setswitchinterval(0.002)  # a SOAP call waits for the GIL dozens of times, behind the crawl
    use_one_heap()
