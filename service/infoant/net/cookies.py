"""Keeps cookies for one job, and for one chain of redirects.

libcurl's own jar is not used, since a job would have only one. Its concurrent requests would then
overwrite a cookie that a server has set for a single redirect.
"""

import threading
from collections.abc import Sequence
from email.message import Message
from http.cookiejar import CookieJar
from io import BytesIO
from typing import Any
from urllib.request import Request
from urllib.response import addinfourl

_MAX_COOKIES = 300


class Cookies:
    """A cookie jar of bounded size, which threads may share."""

    def __init__(self) -> None:
        self._is_used = False
        self._jar = CookieJar()
        self._lock = threading.Lock()

    def keep(self, url: str, set_cookie: Sequence[str]) -> None:
        """Stores the cookies of a reply's Set-Cookie headers."""
        headers = Message()
        for line in set_cookie:
            headers["Set-Cookie"] = line
        response: Any = addinfourl(BytesIO(), headers, url)
        with self._lock:
            if len(self._jar) > _MAX_COOKIES:  # A site that needs one of them will set it again.
                self._jar.clear()
            self._jar.extract_cookies(response, Request(url))
            self._is_used = True

    def pairs_for(self, url: str) -> list[str]:
        """Returns the cookies to send to `url`, each as `name=value`."""
        if not self._is_used:
            return []
        request = Request(url)
        with self._lock:
            self._jar.add_cookie_header(request)
        return list(filter(None, request.get_header("Cookie", "").split("; ")))


def cookie_header(url: str, of_job: Cookies, of_chain: Cookies | None) -> str:
    """Returns the Cookie header's value. A chain's cookie replaces the job's of the same name."""
    if not of_chain:
        return "; ".join(of_job.pairs_for(url))
    own = of_chain.pairs_for(url)
    names = {pair.partition("=")[0] for pair in own}
    shared = [pair for pair in of_job.pairs_for(url) if pair.partition("=")[0] not in names]
    return "; ".join([*shared, *own])
