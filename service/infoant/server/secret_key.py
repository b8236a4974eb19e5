"""The service's key. It is read once, before the workers fork, so that all have the same."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from infoant.core import events
from infoant.core.errors import BadSetting
from infoant.core.settings import Settings
from infoant.core.sql.database import Database
from infoant.core.system import make_private
from infoant.core.text import counted
from infoant.jobs.ledger.jobs import count_sealed_jobs
from infoant.jobs.ledger.vault import Vault

MISSING_KEY_NOTE = "secret.key.missing"  # stands in a backup, in place of the key


class SecretKey:
    """The key, and the vault that it opens."""

    def __init__(self, settings: Settings, path: Path, ledger: Database) -> None:
        """From the settings, or else from the file, which is made on first use."""
        self._path = None if settings.secret_key else path
        given = settings.secret_key
        self._key = given.get_secret_value() if given else _read_or_make(path, ledger)
        self.vault = Vault(self._key)

    def restore_file(self) -> None:
        """Writes the key's file again if it was deleted, or sealed jobs could not be read after a
        restart.
        """
        if self._path and _write_if_missing(self._path, self._key):
            events.key_restored(file=self._path, cause="it was deleted while the service ran")


def existing_vault(settings: Settings, path: Path) -> Vault:
    """The vault for a command, which makes no key.

    If it cannot read one, the vault opens nothing.
    """
    if settings.secret_key:
        return Vault(settings.secret_key.get_secret_value())
    with suppress(OSError):
        return Vault(path.read_text(encoding="utf-8").strip())
    return Vault(secrets.token_urlsafe())


def _read_or_make(path: Path, ledger: Database) -> str:
    """The key in the file, which is made if it is missing, unless a restored backup needs the old
    one.
    """
    note = path.with_name(MISSING_KEY_NOTE)
    if note.exists() and not path.exists() and (jobs := count_sealed_jobs(ledger)):
        problem = (
            f"is missing from this backup, and is needed for {counted(jobs, 'job')}. Copy it here "
            f"from the data folder that was backed up; or delete {note.name} to give those jobs up"
        )
        raise BadSetting(str(path), problem)
    note.unlink(missing_ok=True)
    if _write_if_missing(path, secrets.token_urlsafe(48)) and (jobs := count_sealed_jobs(ledger)):
        cause = "a new key was made, so those jobs fail; their callbacks wait a day for the old one"
        events.key_replaced(file=path, sealedJobs=jobs, cause=cause)
    key = path.read_text(encoding="utf-8").strip()
    if not key:
        raise BadSetting(str(path), "is empty; restore it, or delete it to get a new key")
    return key


def _write_if_missing(path: Path, key: str) -> bool:
    """Writes the key's file for its owner alone, and says whether it did.

    Of racing processes, one does.
    """
    if path.exists():
        return False
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
        make_private(Path(draft.name))
        draft.write(f"{key}\n".encode())
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, path)
        return True
    return False
