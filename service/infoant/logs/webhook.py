"""Sends log records to a web hook."""

import logging
from urllib.parse import urlsplit

from infoant.core import events


class WebhookHandler(logging.Handler):
    """Posts each record as the JSON `{"text": "..."}`."""

    def __init__(self, url: str, timeout: float = 10) -> None:
        super().__init__()
        self._url = url
        self._timeout = timeout

    def emit(self, record: logging.LogRecord) -> None:
        """Posts one record. A failure is logged, without the hook's address."""
        # Imported here because every command makes this handler, and few ever send with it.
        import requests

        from infoant.net.routes import ca_bundle, proxy_for

        try:
            message = {"text": self.format(record)}
            with requests.Session() as session:
                session.trust_env = False
                session.verify = ca_bundle()
                proxy = proxy_for(self._url)
                session.proxies = {"all": proxy} if proxy else {}
                session.post(self._url, json=message, timeout=self._timeout).raise_for_status()
        except requests.RequestException as error:
            # A web hook's path is its password, and the error's own text would repeat it.
            cause = type(error).__name__ if error.response is None else error.response.status_code
            events.notify_failed(host=urlsplit(self._url).hostname, cause=cause)
