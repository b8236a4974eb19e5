"""The ways in which one request fails."""

from collections.abc import Mapping

from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from infoant.core.errors import InfoantError
from infoant.net.cookies import Cookies


class FetchError(InfoantError):
    """The request gave nothing usable."""


class Miss(FetchError):
    """The server has answered, and asking again would change nothing."""


class BadStatus(Miss):
    """The server refused the request with a status such as 403 or 404."""

    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status

    @property
    def is_gone(self) -> bool:
        """Whether the server says that there is nothing at this address."""
        return self.status in (404, 410)


class TransientError(FetchError):
    """A failure that may pass. It is worth another try, but not within `retry_after` seconds."""

    def __init__(self, cause: str, *, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class TimedOut(TransientError):
    """The request did not end within its time."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"timed out after {seconds:g} s")


class BrokenHttp2(TransientError):
    """The reply broke HTTP/2's rules, as an `Upgrade: h2` header from a proxied server does."""


class Throttled(TransientError):
    """The server wants fewer requests from us, whatever they are for."""


class Cancelled(Exception):
    """The caller no longer wants the answer, so this is nobody's fault."""


class Redirected(FetchError):
    """The server redirects to an address that the caller does not want followed."""

    def __init__(self, url: str, cookies: Cookies | None, *, is_permanent: bool) -> None:
        super().__init__("it redirects elsewhere")
        self.is_permanent = is_permanent
        self.url = url
        self.cookies = cookies  # Those that were set on the way, if any.


def retry_after(headers: Mapping[str, str]) -> float:
    """Returns the seconds that a reply's Retry-After asks us to wait, or 0."""
    try:
        return Retry().parse_retry_after(headers.get("retry-after", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        return 0
