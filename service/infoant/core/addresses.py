"""Parses and checks host names, IP addresses and URLs."""

import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

import idna

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

_HOST_NAME = re.compile(r"\w[\w.-]{0,252}")
_LANGUAGE = re.compile(r"[a-z]{2}(?:[-_][a-z]{2})?", re.IGNORECASE)
# The root or a language's folder, such as /en-gb/, with or without the name of a default document.
_HOME_PATH = re.compile(
    rf"(?:/{_LANGUAGE.pattern})?(?:/(?:index|default|home)(?:\.\w+)?)?/?", re.IGNORECASE
)


def parse_address(text: str) -> Address:
    """Parses an IP address, and returns an IPv4-mapped one as IPv4. Raises ValueError."""
    address = ip_address(text)
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def is_host(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return bool(_HOST_NAME.fullmatch(text))
    return "%" not in text or bool(_HOST_NAME.fullmatch(text.partition("%")[2]))


def ascii_host(host: str) -> str:
    """The name as DNS knows it. Raises ValueError."""
    return host if host.isascii() else idna.encode(host, uts46=True).decode()


def split_endpoint(text: str) -> tuple[str, int]:
    """The host and the port of HOST:PORT. Raises ValueError."""
    match = re.fullmatch(r"(?:\[(.+)\]|([^:]+)):(\d{1,5})", text)
    if not match or not is_host(host := match[1] or match[2]) or int(match[3]) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT, as in 127.0.0.1:8710 or [::]:8710")
    return host, int(match[3])


def http_parts(url: str) -> SplitResult | None:
    """The parts of an absolute http(s) address, or None for any other text."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    return None


def is_redirect_home(asked: str, reached: str) -> bool:
    """Whether a redirect from `asked` leads to a home page, as many sites do for a removed page.

    It does not if the new address still names what was asked for, as `/?p=17` does for `/post/17`.
    """
    old = http_parts(asked)
    new = http_parts(reached)
    if not (old and new and _HOME_PATH.fullmatch(new.path)) or is_detour(asked, reached):
        return False
    page_names = {value for _, value in parse_qsl(old.query) if not _LANGUAGE.fullmatch(value)}
    if not _HOME_PATH.fullmatch(old.path):
        page_names.add(old.path.rstrip("/").rpartition("/")[2])
    names_in_new = {new.path.strip("/"), *(value for _, value in parse_qsl(new.query))}
    return bool(page_names) and page_names.isdisjoint(names_in_new)


def is_detour(asked: str, reached: str) -> bool:
    """Whether a redirect leads to a home page and means to return, as `/?next=/post/17` does."""
    old = http_parts(asked)
    new = http_parts(reached)
    if not (old and new and _HOME_PATH.fullmatch(new.path)) or _HOME_PATH.fullmatch(old.path):
        return False
    return unquote(old.path) in unquote(f"{new.query}#{new.fragment}")


def parse_host_entry(entry: str) -> str | Network:
    """One entry of a list of hosts: a range, or a name in lower case. Raises ValueError."""
    with suppress(ValueError):
        return ip_network(entry, strict=False)
    if not is_host(entry.removeprefix("*.")) or entry.replace(".", "").isdigit():
        raise ValueError(f"{entry!r} is not a host name, address or range")
    return entry.lower().rstrip(".")
