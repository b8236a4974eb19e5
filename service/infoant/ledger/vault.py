"""Keeps the passwords and keys that jobs need unreadable on disk."""

import hmac
import json
from base64 import urlsafe_b64encode
from typing import Any

from cryptography.fernet import Fernet, InvalidToken

from infoant.errors import DatabaseFault
from infoant.util.text import without_keys
from infoant.work import NewItem

SEALED = "sealed item"


class WrongKey(DatabaseFault):
    def __init__(self) -> None:
        super().__init__(
            "its password or address was encrypted with another secret.key or INFOANT_SECRET_KEY"
        )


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

    def seal_item(self, item: NewItem) -> NewItem:
        """An item that holds a key is stored masked, with its real text and brief sealed."""
        shown, brief = without_keys(item.text), "" if item.brief is None else str(item.brief)
        if (shown == item.text and without_keys(brief) == brief) or _is_sealed(item.brief):
            return item
        sealed = self.seal(json.dumps([item.text, item.brief]))
        return item._replace(text=shown, brief={SEALED: sealed})

    def unseal_item(self, text: str, brief: Any) -> tuple[str, Any]:
        if _is_sealed(brief):
            text, brief = json.loads(self.unseal(brief[SEALED]))
        return text, brief

    def sign(self, text: str) -> str:
        """A digest that cannot be used to guess at the passwords in `text`."""
        return hmac.digest(self._signing_key, text.encode(), "sha256").hex()


def _is_sealed(brief: object) -> bool:
    return isinstance(brief, dict) and SEALED in brief
