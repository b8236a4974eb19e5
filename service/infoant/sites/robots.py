"""Reads a robots.txt as RFC 9309 says."""

import re

from protego import Protego
from w3lib.encoding import html_to_unicode

ROBOT_NAME = "infoant"
MAX_ROBOTS_BYTES = 2**19

_AGENT_LINE = re.compile(r"\s*user[- ]?agent(?:\s*:|\s)\s*(\*(?![^\s#])|[a-z_-]*)", re.IGNORECASE)


class Robots:
    def __init__(self, body: bytes) -> None:
        lines = html_to_unicode("text/plain; charset=utf-8", body[:MAX_ROBOTS_BYTES])[
            1
        ].splitlines()
        if len(body) > MAX_ROBOTS_BYTES:
            lines.pop()  # cut short, it could allow more than it does whole
        self._rules = Protego.parse("\n".join(map(_with_exact_agent, lines)))
        self.crawl_delay = self._rules.crawl_delay(ROBOT_NAME) or 0
        self.sitemaps = list(self._rules.sitemaps)
        self._allows_all = not body

    def allows(self, url: str) -> bool:
        return self._allows_all or self._rules.can_fetch(url, ROBOT_NAME)


def _with_exact_agent(line: str) -> str:
    """Protego takes "info" for our name, and does not take "infoant/1.0"."""
    if not (agent := _AGENT_LINE.match(line)):
        return line
    return f"User-agent: {agent[1] if agent[1].lower() in ('*', ROBOT_NAME) else 'another'}"
