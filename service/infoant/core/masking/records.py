"""What a catalogue leaves out of page records, and of the links that it remembers.

Records are the user's data, so only what is surely a secret is masked.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any
from urllib.parse import unquote

from infoant.core.masking.addresses import (
    MASK,
    named_values,
    without_login,
    without_spans,
    without_values,
)
from infoant.core.masking.tokens import NameKind, is_feed, sure_token_spans, tokens_in

_SHORTEST_SECRET = 8  # a shorter text would be found in innocent places too
_FEW_SECRETS = 20
_SERVER = re.compile(r"(?:[a-z]+:)?//[^/?#]*|", re.IGNORECASE)
_TORRENT_LINK = re.compile(r"\.torrent(?:$|[?&#\s\"')])|magnet:\?|/announce\b", re.IGNORECASE)
_WORD = re.compile(r"\S+")
_PARAMETERS = re.compile(r"[?;]\S+")
_NAMES_A_SECRET = re.compile("auth|key|token|secret|pass", re.IGNORECASE)


class RecordMask:
    """Masks session ids, credentials, the given `secrets`, and tokens in links to torrents."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = sorted(set(secrets), key=len, reverse=True)
        self._beginnings = {each[:_SHORTEST_SECRET] for each in self._secrets}

    def text(self, text: str) -> str:
        if self._secrets and self._may_hold_a_secret(text):
            for secret in self._secrets:
                text = text.replace(secret, MASK)
        if "=" in text or "%" in text:
            text = _PARAMETERS.sub(lambda found: without_values(found[0], _is_secret), text)
        if _may_link_a_torrent(text):
            text = "\n".join(map(_with_torrent_links_masked, text.split("\n")))
        return without_login(text)

    def torrent_link(self, link: str) -> str:
        """Masks a link that is known to lead to a torrent file, whatever it is called."""
        return _masked_link(self.text(link))

    def value(self, value: Any, torrent_links: Collection[str] = ()) -> Any:
        """Masks a record's fields, or one of them. `torrent_links` are those that its page has."""
        if isinstance(value, dict):
            return {name: self.value(each, torrent_links) for name, each in value.items()}
        if isinstance(value, list):
            return [self.value(each, torrent_links) for each in value]
        if isinstance(value, str):
            return self.torrent_link(value) if value in torrent_links else self.text(value)
        return value

    def _may_hold_a_secret(self, text: str) -> bool:
        """A quick test for a job with a thousand start addresses, each with a token."""
        if len(self._secrets) <= _FEW_SECRETS:
            return True
        pieces = (text[at : at + _SHORTEST_SECRET] for at in range(len(text)))
        return not self._beginnings.isdisjoint(pieces)


def secrets_in_addresses(addresses: Iterable[str]) -> set[str]:
    """The credentials and the random tokens of a job's start addresses.

    Where several addresses differ only in a token, as in a list of products, those are ids.
    """
    secrets: set[str] = set()
    by_shape: defaultdict[str, list[set[str]]] = defaultdict(list)
    for address in addresses:
        end = _server_end(address)
        target = address[end:]
        for kind, (start, stop) in named_values(target):
            value = target[start:stop]
            if _is_secret(kind, value):
                secrets |= {value, unquote(value)}
        shape = address[:end] + without_spans(target, sure_token_spans(target))
        by_shape[shape].append(tokens_in(target))
    for shape, tokens in by_shape.items():
        secrets |= set.union(*tokens) if is_feed(shape) else set.intersection(*tokens)
    return _long_enough(secrets)


def secrets_in_header(name: str, value: str) -> set[str]:
    """The same for one of a profile's request headers."""
    if _NAMES_A_SECRET.search(name):  # such as "Authorization: Bearer TOKEN"
        return _long_enough(value.split()[-1:])
    named = {value[slice(*span)] for _, span in named_values(value)}
    return _long_enough(tokens_in(value) | named)


def _long_enough(secrets: Iterable[str]) -> set[str]:
    return {each for each in secrets if len(each) >= _SHORTEST_SECRET}


def _is_secret(kind: NameKind, value: str) -> bool:
    return kind == NameKind.CREDENTIAL or (kind == NameKind.DOUBTFUL and bool(tokens_in(value)))


def _may_link_a_torrent(text: str) -> bool:
    """A quick test, since every value of every record passes through here."""
    lowered = text.lower()
    return ".torrent" in lowered or "magnet:" in lowered or "/announce" in lowered


def _with_torrent_links_masked(line: str) -> str:
    """Masks the links to torrents in one line.

    A line that starts with an address is one link, since a file's name may have spaces.
    """
    if not _TORRENT_LINK.search(line):
        return line
    if "/" in line.split(maxsplit=1)[0]:
        return _masked_link(line)
    return _WORD.sub(lambda word: _masked_link(word[0]) if _is_link(word[0]) else word[0], line)


def _is_link(word: str) -> bool:
    """A bare file name is no link."""
    return ("/" in word or "?" in word) and bool(_TORRENT_LINK.search(word))


def _masked_link(link: str) -> str:
    end = _server_end(link)
    target = without_values(link[end:], lambda kind, _: kind != NameKind.SIMILAR)
    return link[:end] + without_spans(target, sure_token_spans(target))


def _server_end(address: str) -> int:
    server = _SERVER.match(address)
    return server.end() if server else 0
