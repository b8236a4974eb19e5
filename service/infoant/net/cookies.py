"""Cookies for one job, and for one chain of redirects.

libcurl's own jar would be one for the job. There, requests that run together overwrite a cookie
that a server has set for one redirect alone.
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
    def __init__(self) -> None:
        self._is_used = False
        self._jar = CookieJar()
        self._lock = threading.Lock()

    def keep(self, url: str, set_cookie: Sequence[str]) -> None:
        headers = Message()
        for line in set_cookie:
            headers["Set-Cookie"] = line
        response: Any = addinfourl(BytesIO(), headers, url)
        with self._lock:
            if len(self._jar) > _MAX_COOKIES:  # a site that needs one will set it again
                self._jar.clear()
            self._jar.extract_cookies(response, Request(url))
            self._is_used = True

    def pairs_for(self, url: str) -> list[str]:
        """Each as `name=value`."""
        if not self._is_used:
            return []
        with self._lock:
            self._jar.add_cookie_header(request := Request(url))
        return list(filter(None, request.get_header("Cookie", "").split("; ")))


def cookie_header(url: str, of_job: Cookies, of_chain: Cookies | None) -> str:
    own = of_chain.pairs_for(url) if of_chain else []
    names = {pair.partition("=")[0] for pair in own}
    shared = [pair for pair in of_job.pairs_for(url) if pair.partition("=")[0] not in names]
    return "; ".join([*shared, *own])
