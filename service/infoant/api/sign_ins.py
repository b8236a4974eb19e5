"""The console's sessions. They are in the ledger, so that signing out holds in every process."""

import secrets
import time

from sqlalchemy import delete, insert, select

from infoant.core.sql.database import Database
from infoant.jobs.ledger.tables import sign_in
from infoant.jobs.ledger.vault import Vault

SESSION_SECONDS = 12 * 3600


class SignIns:
    """The store of sessions. It keeps signatures only, so the ledger reveals no cookie or token."""

    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._sign = vault.sign
        # Browsers share cookies among a host's ports, so each service has a name of its own.
        self.cookie_name = f"infoant_{self._sign('cookie')[:8]}"

    def begin(self, name: str, token: str) -> str:
        """Starts a session, and returns the value for its cookie."""
        cookie = secrets.token_urlsafe()
        now = time.time()
        row = {"id": self._sign(cookie), "name": name, "token_proof": self._sign(cookie + token)}
        with self._database.write() as connection:
            connection.execute(delete(sign_in).where(sign_in.c.ends_at < now))
            connection.execute(insert(sign_in), row | {"ends_at": now + SESSION_SECONDS})
        return cookie

    def name_of(self, cookie: str, tokens: dict[str, str]) -> str | None:
        """Returns who is signed in, or None if the session has ended or the token has changed."""
        live = sign_in.c.id == self._sign(cookie), sign_in.c.ends_at > time.time()
        with self._database.read() as connection:
            row = connection.execute(select(sign_in).where(*live)).first()
        if row and row.name in tokens and row.token_proof == self._sign(cookie + tokens[row.name]):
            return str(row.name)
        return None

    def end(self, cookie: str) -> None:
        with self._database.write() as connection:
            connection.execute(delete(sign_in).where(sign_in.c.id == self._sign(cookie)))
