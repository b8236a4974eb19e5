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
_WORD = re.compile("(?=.*[aeiouy])[A-Z]?[a-z]{2,}")
_VOWEL = re.compile("[aeiouy]", re.IGNORECASE)
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{5}|\d{5}|[a-z]\d[a-z]", re.IGNORECASE)

_PARAMETER = re.compile(r"([\w.-]*)=\Z")
_HASH_PARAMETER = re.compile(r".*hash|btih|ih|h|id|q|t|torrent|file|name", re.IGNORECASE)
_PATH = re.compile(r"(?:[a-z]+://[^/]*)?([^?#\s]*)", re.IGNORECASE)
_FEED = re.compile(
    r"/\w*(?:rss|feeds?|atom|announce|scrape|hooks?|passkey)(?:[/.]|\Z)", re.IGNORECASE
)
_DOWNLOAD = re.compile(r"/(?:download|dl|get)[/.]|\.torrent\Z", re.IGNORECASE)
_NUMBER_IN_PATH = re.compile(r"/\d{1,12}(?:[/.]|\Z)")
_LOOK_AROUND = 300

# Names are compared in lower case, and without "-", "_" and ".".
_CREDENTIALS = re.compile(
    r"pass(?:key|word|wd|phrase)|pwd|torrent(?:pass|key)|downhash|(?:auth|api|rss|secret|access)key"
    r"|(?:access|auth|api|refresh|id|private|session|csrf)?token|(?:client|api|app)?secret"
    r"|authorization|jwt|hmac|sig|signature|x(?:amz|goog)(?:signature|credential|securitytoken)"
    r"|jsessionid|phpsessid|aspnetsessionid|aspsessionid[a-z]*|cftoken|oscsid|zenid"
)
_DOUBTFUL = re.compile(r"key|auth|tp|pw|pass|sid|sessid|session|sessionid|sessionkey")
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
            is_token = part["uuid"] or _is_random(part[0]) or _stands_as_key(address, *part.span())
            if is_token and not _is_infohash(address, *part.span()):
                yield part.span()


def sure_token_spans(address: str) -> Iterator[tuple[int, int]]:
    """As `token_spans`, without those that could be a long word or a product's name.

    A log can spare "Weihnachtsschmuck" or "iPhone15ProMax256GB", but a record cannot.
    """
    for start, end in token_spans(address):
        if _is_surely_random(address[start:end]):
            yield start, end


def tokens_in(text: str) -> set[str]:
    """The tokens that are surely random."""
    return {text[start:end] for start, end in sure_token_spans(text)}


def is_feed(address: str) -> bool:
    """Whether its path is like that of a feed, a tracker or a web hook, which often hold a key."""
    return bool(_FEED.search(address))


def _is_surely_random(token: str) -> bool:
    """Whether a token is hexadecimal, or mixes letters and digits as no name would."""
    if _HEX.fullmatch(token.replace("-", "")):
        return True
    parts = re.split("[-_]", token)
    runs = [run for part in parts for run in _SAME_CLASS.findall(part)]
    numbers = sum(run.isdigit() for run in runs)
    in_words = sum(len(run) for run in runs if _WORD.fullmatch(run))
    if numbers and max(map(len, parts)) > _LONGEST_WORDS:
        return True
    if in_words >= 0.5 * len(token) and not token.islower():
        return False
    return numbers >= 3 or len(runs) >= 0.4 * len(token)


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
    """Whether it is made of words, as TheMatrixReloaded2003 and ubuntu2204desktop are."""
    words = [each for each in _SAME_CLASS.findall(part) if each.isalpha()]
    letters = sum(map(len, words))
    in_long_words = sum(len(each) for each in words if len(each) > 2)
    vowels = len(_VOWEL.findall(part))
    is_pronounceable = vowels >= 0.28 * letters and not _UNPRONOUNCEABLE.search(part)
    numbers = len(re.findall(r"\d+", part))
    return is_pronounceable and numbers <= 2 and in_long_words >= 0.8 * letters


def _stands_as_key(address: str, start: int, end: int) -> bool:
    """Whether a long run stands where sites put a key, and so is one even if it reads as words.

    That is after a "/" in the path of a feed or a numbered download, but not as a torrent's name.
    """
    starts_a_part = address.endswith("/", 0, start)
    if end - start < _SHORTEST_TOKEN or not starts_a_part or address.startswith(".torrent", end):
        return False
    return _is_in_keyed_path(address, start, end)


def _is_infohash(address: str, start: int, end: int) -> bool:
    """Whether the token at this place is an infohash.

    A key may look just like a hash, so this goes by where the token stands.
    """
    before = address[max(start - 40, 0) : start]
    if before.lower().endswith(("btih:", "btmh:", "btih%3a")):
        return True
    if end - start not in (40, 64) or not _HEX.fullmatch(address, start, end):
        return False
    parameter = _PARAMETER.search(before)
    if parameter:
        return bool(_HASH_PARAMETER.fullmatch(parameter[1]))
    return address.startswith(".torrent", end) or not _is_in_keyed_path(address, start, end)


def _is_in_keyed_path(address: str, start: int, end: int) -> bool:
    """Whether this place lies in a path that may hold a key, and has no use for a hash.

    A feed is about no one torrent, and a download that has a number is named by that.
    """
    word_before = re.split(r"\s", address[max(start - _LOOK_AROUND, 0) : start])[-1]
    found = _PATH.match(word_before + address[start : end + _LOOK_AROUND])
    path = found[1] if found else ""
    return is_feed(path) or bool(_DOWNLOAD.search(path) and _NUMBER_IN_PATH.search(path))
