"""A profile's request headers, and the one host that gets them."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Annotated

import regex
from pydantic import AfterValidator, SecretStr

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]{1,100}", re.ASCII)
_OURS = re.compile(
    r"host|connection|range|(?:content|transfer|proxy|if)-.*|accept-encoding", re.IGNORECASE
)
_SCHEME = re.compile(r"^\^?(?:[a-z?(|):]*:)?(?:\\?/){2}|^\^")
_LIKE_A_HOST = re.compile(r"\w\)?\\?\.\)?\??[\w(]|localhost")


def _checked(headers: dict[str, SecretStr]) -> dict[str, SecretStr]:
    """Returns the headers if a profile may send them all. Raises ValueError."""
    for name, secret in headers.items():
        value = secret.get_secret_value().strip()
        if not _NAME.fullmatch(name):
            raise ValueError("a header's name has letters, digits and '-', and no colon")
        if _OURS.fullmatch(name):
            raise ValueError(f"{name} is set by infoant")
        if not (value and value.isascii() and value.isprintable()):
            raise ValueError(f"{name} needs one line of ASCII")
    return headers


Headers = Annotated[dict[str, SecretStr], AfterValidator(_checked)]


def host_pattern(url_pattern: str) -> regex.Pattern[str] | None:
    """The part of a profile's `url` that names a host, if it starts with one."""
    beginning = re.split(r"\\?/|\$$", _SCHEME.sub("", url_pattern, count=1))[0]
    with suppress(regex.error):
        if _LIKE_A_HOST.search(beginning):
            return regex.compile(beginning, regex.IGNORECASE)
    return None


def is_named(host: str, pattern: regex.Pattern[str], start_hosts: Collection[str]) -> bool:
    """Returns whether a profile's host pattern names this host, which then gets its headers.

    A pattern that leaves out the port, or fits many hosts, counts only for a job's start hosts.
    """
    if host == pattern.pattern.replace("\\", "").lower():
        return True
    forms = (host, bare(host), re.sub(r":\d+$", "", host), re.sub(r":\d+$", "", bare(host)))
    return bare(host) in map(bare, start_hosts) and any(map(pattern.fullmatch, forms))


def bare(host: str) -> str:
    """Returns a host without "www."."""
    return host.removeprefix("www.")
