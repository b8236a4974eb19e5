"""Recognises what may be a secret in an address: random tokens, and credentials by their names."""

import re
from collections.abc import Iterator
from enum import Enum, auto

_SHORTEST_TOKEN = 16
_LONGEST_WORDS = 31  # a longer run of letters and digits is no name
_LONGEST_ID = 19  # digits; a 64-bit number
# Letters, digits, "-" and "_". An escape such as %2F is matched apart, so that it joins no run.
_RUN = re.compile(rf"%(?:25){{0,3}}[0-9A-Fa-f]{{2}}|(?P<run>[\w-]{{{_SHORTEST_TOKEN},}})", re.ASCII)
_PART = re.compile(
    r"(?P<uuid>[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}(?![0-9A-Za-z]))|[0-9A-Za-z]+"
)
_HEX = re.compile("[0-9a-f]+|[0-9A-F]+")
_SAME_CLASS = re.compile("[A-Z]?[a-z]+|[A-Z]+|[0-9]+")
_VOWEL = re.compile("[aeiouy]", re.IGNORECASE)
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{5}|\d{5}|[a-z]\d[a-z]", re.IGNORECASE)

# What stands before a hash-like token that is no infohash: a feed's folder, or another parameter.
_FEED_FOLDER = re.compile(r"(?:rss|feeds?|atom|announce|hooks?|keys?|passkey)/\Z", re.IGNORECASE)
_PARAMETER = re.compile(r"([\w.-]*)=\Z")
_HASH_PARAMETER = re.compile(r".*hash|btih|ih|h|id|q|t|torrent|file|name", re.IGNORECASE)
# As in /download/123/KEY/name.torrent, where the number names the torrent.
_AFTER_AN_ID = re.compile(r"(?<!/)/\d+/\Z")
_BEFORE_A_TORRENT = re.compile(r"/[^/?]*\.torrent", re.IGNORECASE)

# Names are compared in lower case, and without "-", "_" and ".".
_CREDENTIALS = re.compile(
    r"pass(?:key|word|wd|phrase)|pwd|torrent(?:pass|key)|downhash|(?:auth|api|rss|secret|access)key"
    r"|(?:access|auth|api|refresh|id|private|session|csrf)?token|(?:client|api|app)?secret"
    r"|auth|authorization|jwt|hmac|sig|signature|x(?:amz|goog)(?:signature|credential|securitytoken)"
    r"|jsessionid|phpsessid|aspnetsessionid|aspsessionid[a-z]*|cftoken|oscsid|zenid"
)
_DOUBTFUL = re.compile(r"key|tp|pw|pass|sid|sessid|session|sessionid|sessionkey")
_LIKE_A_CREDENTIAL = re.compile(
    r".*(?:pass(?:word|wd|phrase)?|pwd?|key|token|secret|auth|credential|jwt|hmac|sig|signature)"
)


class NameKind(Enum):
    """What a parameter's name says of its value."""

    CREDENTIAL = auto()  # such as passkey or jsessionid
    DOUBTFUL = auto()  # such as key or sid, which may also be a page's own id
    SIMILAR = auto()  # it only ends like a credential, as productKey does
    OTHER = auto()


def kind_of_name(name: str) -> NameKind:
    plain = re.sub("[-_.]", "", name.lower())
    if _CREDENTIALS.fullmatch(plain):
        return NameKind.CREDENTIAL
    if _DOUBTFUL.fullmatch(plain):
        return NameKind.DOUBTFUL
    return NameKind.SIMILAR if _LIKE_A_CREDENTIAL.fullmatch(plain) else NameKind.OTHER


def token_spans(address: str) -> Iterator[tuple[int, int]]:
    """Where the long random tokens are. An infohash is none."""
    for found in _RUN.finditer(address):
        if not found["run"]:
            continue
        if _is_base64(found["run"]):
            yield found.span()
            continue
        for part in _PART.finditer(address, *found.span()):
            if (part["uuid"] or _is_random(part[0])) and not _is_infohash(address, *part.span()):
                yield part.span()


def tokens_in(text: str) -> set[str]:
    return {text[start:end] for start, end in token_spans(text)}


def _is_base64(run: str) -> bool:
    """Whether its "-" and "_" are part of one random token, and do not stand between words."""
    parts = re.split("[-_]", run)
    if len(parts) == 1 or run.lower() == run or run.upper() == run:
        return False
    if any(len(part) in (40, 64) and _HEX.fullmatch(part) for part in parts):
        return False
    # In random text, the class of character changes at about every second place.
    changes = sum(len(_SAME_CLASS.findall(part)) - 1 for part in parts if part)
    return changes >= 0.3 * len(run)


def _is_random(part: str) -> bool:
    if len(part) < _SHORTEST_TOKEN:
        return False
    if part.isdigit():
        return len(part) > _LONGEST_ID
    return len(part) > _LONGEST_WORDS or bool(_HEX.fullmatch(part)) or not _reads_as_words(part)


def _reads_as_words(part: str) -> bool:
    """True for TheMatrixReloaded2003 or ubuntu2204desktop."""
    words = [each for each in _SAME_CLASS.findall(part) if each.isalpha()]
    letters = sum(map(len, words))
    in_long_words = sum(len(each) for each in words if len(each) > 2)
    vowels = len(_VOWEL.findall(part))
    is_pronounceable = vowels >= 0.28 * letters and not _UNPRONOUNCEABLE.search(part)
    numbers = len(re.findall(r"\d+", part))
    return is_pronounceable and numbers <= 2 and in_long_words >= 0.8 * letters


def _is_infohash(address: str, start: int, end: int) -> bool:
    """A key may look just like a hash, so it goes by where the token stands."""
    before = address[max(start - 40, 0) : start]
    if before.lower().endswith(("btih:", "btmh:", "btih%3a")):
        return True
    if end - start not in (40, 64) or not _HEX.fullmatch(address, start, end):
        return False
    if parameter := _PARAMETER.search(before):
        return bool(_HASH_PARAMETER.fullmatch(parameter[1]))
    after = address[end : end + 300]
    is_between = _AFTER_AN_ID.search(before) and _BEFORE_A_TORRENT.match(after)
    return not (is_between or _FEED_FOLDER.search(before) or after.startswith("/announce"))
