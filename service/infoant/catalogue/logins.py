"""Spaces out the tries of a refused password, since a few in a row can lock the master's login."""

import time

from infoant.catalogue.errors import DatabaseUnavailable, LoginRefused, code_and_text
from infoant.core.timers import timers
from infoant.net.health import HealthPolicy, RemoteHealth

_REFUSAL_CODES = (1045, 18456)  # MySQL's and SQL Server's error numbers for a refused login.
_POSTGRESQL_TEXT = "authentication failed"  # libpq gives no code for a failed connection.


class LoginThrottle:
    """Decides when one pool may try to log in.

    The first refusal counts as transient, since a server that is starting may refuse anyone. One
    that comes timers.login_pause or more after it is final.
    """

    def __init__(self) -> None:
        policy = HealthPolicy(
            first_rest=timers.login_pause,
            longest_rest=timers.login_pause,
            rests_after_each_failure=True,
        )
        self._health = RemoteHealth(policy)
        self._is_final = False

    @property
    def was_refused(self) -> bool:
        """Whether the latest try was refused for its password."""
        return self._health.is_down

    @property
    def needs_confirming(self) -> bool:
        """Whether connections may be open whose password the server no longer takes."""
        accepted_at = self._health.answered_at
        return accepted_at is not None and time.monotonic() > accepted_at + timers.login_trust

    def note_success(self) -> None:
        self._health.succeeded()

    def clear(self) -> None:
        """Forgets the refusals, so that the next login is tried at once."""
        self._health.reset()

    def admit(self) -> None:
        """Raises the last refusal again unless another try is due. Call it before connecting."""
        if not self._health.take_probe():
            error = LoginRefused if self._is_final else DatabaseUnavailable
            raise error(self._health.cause)

    def note(self, error: Exception) -> None:
        """Notes why a connection failed. Raises LoginRefused if this refusal is final."""
        code, text = code_and_text(error)
        if code not in _REFUSAL_CODES and _POSTGRESQL_TEXT not in text:
            self.clear()
            return
        first_refused_at = self._health.down_since
        self._is_final = (
            first_refused_at is not None
            and time.monotonic() >= first_refused_at + timers.login_pause
        )
        self._health.failed(text)
        if self._is_final:
            raise LoginRefused(text)
