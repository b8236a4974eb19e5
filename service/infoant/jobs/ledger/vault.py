"""Keeps the passwords and keys that jobs need unreadable on disk."""

import hmac
import json
from base64 import urlsafe_b64encode
from contextlib import suppress
from typing import Any, cast

from cryptography.fernet import Fernet, InvalidToken

from infoant.core.errors import DatabaseFault
from infoant.core.masking.addresses import MASK, masked, origin_of
from infoant.jobs.work import JobOptions, NewItem

SEALED = "sealed item"

_SEALED_OPTIONS = ("secrets", "allow", "deny")  # a pattern for addresses may hold a key too


class WrongKey(DatabaseFault):
    """A secret was sealed with another key than this process has."""

    def __init__(self) -> None:
        super().__init__(
            "its password or address was encrypted with another secret.key or INFOANT_SECRET_KEY"
        )


class Vault:
    """Encrypts ("seals") and signs text with the service's secret key."""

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
        """An item that holds an address is stored as that address's origin, and the rest sealed."""
        has_address = "://" in item.text or (
            item.payload is not None and "://" in str(item.payload)
        )
        if _is_sealed(item.payload) or not (has_address or masked(item.text) != item.text):
            return item
        sealed = self.seal(json.dumps([item.text, item.payload]))
        shown = f"{origin_of(item.text)}/{MASK}" if "://" in item.text else masked(item.text)
        return item._replace(text=shown, payload={SEALED: sealed})

    def unseal_item(self, text: str, payload: Any) -> tuple[str, Any]:
        if _is_sealed(payload):
            text, payload = json.loads(self.unseal(payload[SEALED]))
        return text, payload

    def shown_item(self, text: str, payload: Any) -> str:
        """The item as it may be shown. Without the key that sealed it, that is only its origin."""
        with suppress(WrongKey):
            text = self.unseal_item(text, payload)[0]
        return masked(text)

    def seal_options(self, options: JobOptions) -> JobOptions:
        """The options as they are stored. Sealing them again changes nothing."""
        plain: dict[str, Any] = dict(options)
        secret = {name: plain.pop(name) for name in _SEALED_OPTIONS if name in plain}
        if any(secret.values()):
            return cast(JobOptions, plain | {"sealed": self.seal(json.dumps(secret))})
        return options

    def unseal_options(self, options: JobOptions) -> JobOptions:
        """The options as work gets them. Raises WrongKey."""
        secret = json.loads(self.unseal(options.get("sealed")) or "{}")
        return cast(JobOptions, dict(options) | secret)

    def sign(self, text: str) -> str:
        """A digest that cannot be used to guess at the passwords in `text`."""
        return hmac.digest(self._signing_key, text.encode(), "sha256").hex()


def _is_sealed(payload: object) -> bool:
    return isinstance(payload, dict) and SEALED in payload
