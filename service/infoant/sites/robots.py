"""Reads a robots.txt as RFC 9309 says."""

import re

from protego import Protego
from w3lib.encoding import html_to_unicode

ROBOT_NAME = "infoant"
MAX_ROBOTS_BYTES = 2**19

_NO_RULE = re.compile(r"\s*(?!user|dis|allow)\w", re.IGNORECASE)
_AGENT_LINE = re.compile(r"\s*user[- ]?agent(?:\s*:|\s)\s*(\*(?![^\s#])|[a-z_-]*)", re.IGNORECASE)


class Robots:
    """The rules of one robots.txt that apply to infoant."""

    def __init__(self, body: bytes) -> None:
        _, text = html_to_unicode("text/plain; charset=utf-8", body[:MAX_ROBOTS_BYTES])
        lines = text.splitlines()
        if len(body) > MAX_ROBOTS_BYTES:
            lines.pop()  # The last line is cut short, and so might allow more than it means to.
        lines = list(map(_with_exact_agent, lines))
        whole = Protego.parse("\n".join(lines))
        self.crawl_delay = whole.crawl_delay(ROBOT_NAME) or 0
        self.sitemaps = list(whole.sitemaps)
        # Only a rule ends a run of User-agent lines, but Protego ends it at a Crawl-delay too.
        self._rules = Protego.parse("\n".join(each for each in lines if not _NO_RULE.match(each)))
        self._allows_all = not body

    def allows(self, url: str) -> bool:
        return self._allows_all or self._rules.can_fetch(url, ROBOT_NAME)


def _with_exact_agent(line: str) -> str:
    """Rewrites a User-agent line to "*", to our exact name, or to another name.

    Protego would take "info" for our name, and would not recognise "infoant/1.0".
    """
    agent = _AGENT_LINE.match(line)
    if not agent:
        return line
    return f"User-agent: {agent[1] if agent[1].lower() in ('*', ROBOT_NAME) else 'another'}"
