"""Starts a private service: one that a command runs for itself, and that ends with the command."""

import hashlib
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from ipaddress import ip_network
from pathlib import Path

from pydantic import SecretStr

from infoant.catalogue.target import EMBEDDED, SQLITE_FILE, Target
from infoant.cli.common import chosen_master, open_catalogue
from infoant.core.settings import Settings
from infoant.server.paths import Paths, make_data_folder
from infoant.server.serving import child_service
from infoant.soap.client import SoapClient


@contextmanager
def private_service(
    settings: Settings, target: Target, *, lasting: str = ""
) -> Iterator[tuple[SoapClient, Target]]:
    """Yields a client for a new service, and the name by which that service knows `target`.

    It shares the catalogues and the per-host limits with a running `infoant serve`, but has a
    ledger of its own, so that neither takes the other's jobs. With a `lasting` name, that ledger is
    kept for the next run, with its unfinished jobs and its misses.
    """
    token = secrets.token_hex()  # keeps out the machine's other users
    private = {
        "masters": (ip_network("127.0.0.1"),),
        "tokens": {"cli": SecretStr(token)},
        "operators": (),
        # Of the masters' settings only their layouts matter, to tell their catalogues apart.
        "master": {
            name: own.layout_only() for name, own in settings.master.items() if name != "cli"
        },
        "trusted_proxies": (),
        "ledger": None,
        "broker": None,
        "secret_key": settings.secret_key if lasting else SecretStr(secrets.token_hex()),
        "watch": (),
        "trackers": (),
        "tls_cert": None,
        "tls_key": None,
        "callback_wsdl": None,  # it calls no one back
        "callback_operation": "",
        "callback_fields": {},
        "db_hosts": (),  # that list limits masters, and this caller is the operator
    }
    settings = settings.model_copy(update=private)
    with _ledger_folder(settings, target, lasting) as folder:
        paths = replace(Paths.within(settings.data_dir), ledger=Path(folder, "ledger.sqlite3"))
        if target.type == SQLITE_FILE:  # `run` cannot name a file
            with open_catalogue(settings, target, writable=True, create=True):
                pass  # It is opened here first, so that an error names the file.
            paths = replace(paths, catalogue_file=Path(target.name))
            target = Target(EMBEDDED, "file")
        with child_service(settings, paths) as address:
            client = SoapClient(f"http://cli:{token}@{address}/soap", use_proxies=False)
            yield client, target


def _ledger_folder(settings: Settings, target: Target, lasting: str) -> AbstractContextManager[str]:
    if lasting:
        return nullcontext(str(command_folder(settings, lasting, str(target))))
    return tempfile.TemporaryDirectory(prefix="infoant-", ignore_cleanup_errors=True)


def command_folder(settings: Settings, *names: str) -> Path:
    """Returns a folder for what a command keeps between runs.

    The same names give the same folder.
    """
    master = chosen_master()
    if master:  # Its tables are another catalogue, though they lie in the same database.
        names = (*names, master)
    digest = hashlib.sha256("\n".join(names).encode(errors="replace")).hexdigest()[:16]
    folder = settings.data_dir / "commands" / digest
    make_data_folder(folder)
    return folder
