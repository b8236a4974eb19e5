"""Remembers what each of the console's forms has done, so that a repeat can report it."""

import json
import time
from typing import Any, NamedTuple

from sqlalchemy import delete, select, text, update

from infoant.core.sql.database import Database
from infoant.jobs.ledger.tables import sent_form
from infoant.jobs.ledger.vault import Vault

_KEEP_SECONDS = 86_400
_CLAIM = text("INSERT INTO sent_form (id, sent_at) VALUES (:id, :now) ON CONFLICT (id) DO NOTHING")


class SentForm(NamedTuple):
    """When a form was first sent, and its result. That is None until its action has ended."""

    sent_at: float
    result: Any


class SentForms:
    """The store of sent forms. It is in the ledger, since two clicks may reach two processes.

    Forms may hold passwords, and results the names of blocked torrents, so neither is kept plainly.
    """

    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    def id_of(self, contents: object) -> str:
        return self._vault.sign(json.dumps(contents))[:32]

    def claim(self, form_id: str) -> bool:
        """Returns whether the form is new. If it is, call `finish` or `release` afterwards."""
        now = time.time()
        with self._database.write() as connection:
            connection.execute(delete(sent_form).where(sent_form.c.sent_at < now - _KEEP_SECONDS))
            return bool(connection.execute(_CLAIM, {"id": form_id, "now": now}).rowcount)

    def finish(self, form_id: str, result: object) -> None:
        sealed = {"result": self._vault.seal(json.dumps(result))}
        with self._database.write() as connection:
            connection.execute(update(sent_form).where(sent_form.c.id == form_id), sealed)

    def release(self, form_id: str) -> None:
        """Forgets a form that has not acted, so that it may be sent again."""
        with self._database.write() as connection:
            connection.execute(delete(sent_form).where(sent_form.c.id == form_id))

    def get(self, form_id: str) -> SentForm | None:
        with self._database.read() as connection:
            row = connection.execute(select(sent_form).where(sent_form.c.id == form_id)).first()
        if row is None:
            return None
        return SentForm(row.sent_at, json.loads(self._vault.unseal(row.result) or "null"))
