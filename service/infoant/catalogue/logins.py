"""Spaces out the tries of a refused password, since a few in a row can lock the master's login."""

import time

from infoant.catalogue.errors import DatabaseUnavailable, LoginRefused, code_and_text

PAUSE_SECONDS = 15
TRUST_SECONDS = 5  # how long one accepted login stands for later callers

_NUMBERS = (1045, 18456)  # MySQL's and SQL Server's
_POSTGRESQL_TEXT = "authentication failed"  # libpq gives no code for a failed connection


class LoginThrottle:
    """One pool's. The first refusal is transient: a server that is starting may refuse anyone."""

    def __init__(self) -> None:
        self._accepted_at: float | None = None
        self.clear()

    @property
    def was_refused(self) -> bool:
        """Whether the latest try was refused for its password."""
        return bool(self._cause)

    @property
    def needs_confirming(self) -> bool:
        """Whether connections may be open whose password the server no longer takes."""
        accepted_at = self._accepted_at
        return accepted_at is not None and time.monotonic() > accepted_at + TRUST_SECONDS

    def note_success(self) -> None:
        self._accepted_at = time.monotonic()
        self.clear()

    def clear(self) -> None:
        self._cause = ""
        self._first_refused_at = self._next_try_at = 0.0
        self._is_final = False

    def admit(self) -> None:
        """Call before connecting. Repeats the last refusal until another try is due."""
        if time.monotonic() < self._next_try_at:
            raise (LoginRefused if self._is_final else DatabaseUnavailable)(self._cause)
        if self._cause:
            self._next_try_at = time.monotonic() + PAUSE_SECONDS

    def note(self, error: Exception) -> None:
        """Call with a connection's failure. Raises LoginRefused if it ends the tries."""
        code, text = code_and_text(error)
        if code not in _NUMBERS and _POSTGRESQL_TEXT not in text:
            self.clear()
            return
        now = time.monotonic()
        self._first_refused_at = self._first_refused_at or now
        self._is_final = now >= self._first_refused_at + PAUSE_SECONDS
        self._cause, self._next_try_at = text, now + PAUSE_SECONDS
        if self._is_final:
            raise LoginRefused(text)
