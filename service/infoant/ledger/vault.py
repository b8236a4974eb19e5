"""Keeps the passwords that unfinished jobs need unreadable on disk."""

import hmac
import os
import secrets
import tempfile
from base64 import urlsafe_b64encode
from contextlib import suppress
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from infoant.errors import BadSetting, InfoantError


class WrongKey(InfoantError):
    def __init__(self) -> None:
        super().__init__("its password was encrypted with another INFOANT_SECRET_KEY")


class Vault:
    def __init__(self, key: str) -> None:
        self._fernet = Fernet(urlsafe_b64encode(hmac.digest(key.encode(), b"seal", "sha256")))
        self._signing_key = hmac.digest(key.encode(), b"sign", "sha256")

    def seal(self, secret: str) -> str | None:
        return self._fernet.encrypt(secret.encode()).decode() if secret else None

    def unseal(self, sealed: str | None) -> str:
        try:
            return self._fernet.decrypt(sealed).decode() if sealed else ""
        except InvalidToken:
            raise WrongKey from None

    def sign(self, text: str) -> str:
        """A digest that cannot be used to guess at the passwords in `text`."""
        return hmac.digest(self._signing_key, text.encode(), "sha256").hex()


def key_from_file(path: Path) -> str:
    """Makes the file on first use, with mode 0600. If two processes race, both get one key."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            print(secrets.token_urlsafe(48), file=draft, flush=True)
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    if not (key := path.read_text().strip()):
        raise BadSetting(str(path), "is empty; restore it, or delete it to get a new key")
    return key
