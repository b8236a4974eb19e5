"""Takes the secrets out of an address that is to be shown. How much goes depends on its role.

- A callback, a cache, a tracker or a web hook is shown by `origin_of`.
- An address that is crawled, and any text that may quote one, is shown by `masked`.
- A record is the user's data, and loses less: see `records.py`.
"""

import re
from collections.abc import Callable, Iterator
from urllib.parse import unquote

from infoant.core.masking.tokens import NameKind, kind_of_name, token_spans

MASK = "***"

_ADDRESS = re.compile(r"""(\b(?:https?|udp|ftp)://[^/?#\s]*|\bmagnet:)([^\s"<>]*)""", re.IGNORECASE)
_ORIGIN = re.compile(r"\s*([a-z][a-z0-9+.-]*://)(?:[^/?#]*@)?([^/?#\s]*)", re.IGNORECASE)
# A port is a number, so anything else after a colon is a password, even if it holds a "/".
_LOGIN = re.compile(
    r"(\b(?:https?|ftp)://)(?:[^/?#\s]*@|[^/?#\s:\[]*:(?!\d*(?:[/?#\s]|\Z))\S{0,300}@)",
    re.IGNORECASE,
)
_ALL_BEFORE_AT = re.compile(r"^(\s*[\w+.-]*:?/+)?.*@", re.DOTALL)
# A name and its "=". In an address within another's query, signs are escaped once or more.
_ESCAPE = r"%(?:25){0,3}"
_NAME = re.compile(
    rf"(?:(?<![\w.%-])|{_ESCAPE}[0-9A-F]{{2}})([A-Z_][\w.-]{{0,59}})"
    rf"(?:\[\d*\]|%5B\d*%5D)?(?:\s?=|({_ESCAPE})3D)",
    re.IGNORECASE | re.ASCII,
)
_VALUE = re.compile(r"""[^&;\s"<>#]*""")
_PATH_VALUE = re.compile(r"""[^&;\s"<>#?/]*""")  # as in /cart;jsessionid=1A2B?item=7
_LONGEST_PLAIN_NUMBER = 6
_SHORTEST_ECHO = 6


def origin_of(address: str) -> str:
    """The scheme, host and port of an address. What is no address is masked whole."""
    origin = _ORIGIN.match(without_login(address))
    if not origin:
        return MASK if address.strip() else ""
    return origin[1] + origin[2]


def masked(text: str) -> str:
    """Masks credentials by their names, and the logins and random tokens of its addresses."""
    if "=" in text or "%" in text:
        text = without_values(text, _may_be_secret)
    if "://" in text or "magnet:" in text:
        text = _ADDRESS.sub(lambda found: found[1] + without_tokens(found[2]), without_login(text))
    return text


def masked_connection_string(text: str) -> str:
    """Masks text that should be a name, but may be a malformed URL.

    All before its last "@" goes.
    """
    return masked(_ALL_BEFORE_AT.sub(rf"\1{MASK}@", text, count=1) if "@" in text else text)


def without_echo(text: str, address: str) -> str:
    """Masks the parts of `address` that a server's answer repeats, as in "no route /hook/KEY"."""
    origin = _ORIGIN.match(address)
    target = address[origin.end() :] if origin else address
    parts = {target, target.partition("?")[0], *re.split("[/?&=;#]", target)}
    echoes = {each for part in parts for each in (part, unquote(part))}
    for echo in sorted(echoes, key=len, reverse=True):
        if len(echo) >= _SHORTEST_ECHO:
            text = text.replace(echo, MASK)
    return text


def without_login(text: str) -> str:
    return _LOGIN.sub(rf"\1{MASK}@", text) if "@" in text else text


def without_tokens(address: str) -> str:
    return without_spans(address, token_spans(address))


def without_values(text: str, is_secret: Callable[[NameKind, str], bool]) -> str:
    """Masks the value of each parameter for which `is_secret` holds."""
    spans = (span for kind, span in named_values(text) if is_secret(kind, text[slice(*span)]))
    return without_spans(text, spans)


def named_values(text: str) -> Iterator[tuple[NameKind, tuple[int, int]]]:
    """Where the values are whose names are more or less those of credentials."""
    end = 0
    for name in _NAME.finditer(text):
        if name.end() < end or (kind := kind_of_name(name[1])) == NameKind.OTHER:
            continue
        is_in_path = text[name.start() - 1 : name.start()] == ";" and "session" in name[1].lower()
        value = (_PATH_VALUE if is_in_path else _VALUE).match(text, name.end())
        assert value
        end = value.end()
        if name[2] and (next_parameter := text.find(f"{name[2]}26", value.start(), end)) >= 0:
            end = next_parameter
        if end > value.start():
            yield kind, (value.start(), end)


def _may_be_secret(kind: NameKind, value: str) -> bool:
    """A small number, as in productKey=17, is an id."""
    is_id = value.isdigit() and len(value) <= _LONGEST_PLAIN_NUMBER
    return kind == NameKind.CREDENTIAL or not is_id


def without_spans(text: str, spans: Iterator[tuple[int, int]]) -> str:
    """Masks each span. They must be in order."""
    kept = []
    position = 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return MASK.join([*kept, text[position:]])
