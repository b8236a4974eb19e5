"""Turns the bytes of a torrent's names into text, without guessing."""

import codecs
from collections.abc import Sequence
from contextlib import suppress

# Windows clients write these labels for the larger sets that go by them there.
_SUPERSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
# Python knows these as text encodings, but they are not character sets.
_NOT_CHARSETS = frozenset({"idna", "punycode", "unicode-escape", "raw-unicode-escape", "undefined"})


# A path's parts, and whether they come from a `.utf-8` key, to which no declared encoding applies.
RawName = tuple[list[bytes], bool]


def decode_names(names: Sequence[RawName], declared: bytes) -> tuple[list[str], bool]:
    """Returns each name's parts joined by "/", and whether any bytes could not be decoded.

    Such bytes are kept, as escapes like `\\xe9`.

    The declared encoding is often wrong, so it counts only when UTF-8 fails. It then applies to the
    whole torrent, because a short legacy name may be valid UTF-8 by chance.
    """
    with suppress(UnicodeDecodeError):
        return [b"/".join(parts).decode() for parts, _ in names], False

    plain_names_are_utf8 = all(
        _is_utf8(parts) for parts, is_from_utf8_key in names if not is_from_utf8_key
    )
    charset = "utf-8" if plain_names_are_utf8 else _charset(declared)
    to_decode = [(parts, "utf-8" if is_utf8 else charset) for parts, is_utf8 in names]
    texts = [_decoded(*each, "backslashreplace") for each in to_decode]
    return texts, texts != [_decoded(*each, "ignore") for each in to_decode]


def _decoded(parts: list[bytes], charset: str, errors: str) -> str:
    return "/".join(part.decode(charset, errors) for part in parts)


def _is_utf8(parts: list[bytes]) -> bool:
    try:
        b"/".join(parts).decode()
    except UnicodeDecodeError:
        return False
    return True


def _charset(declared: bytes) -> str:
    """Returns the codec for a torrent's `encoding`, or UTF-8 if that names no character set."""
    with suppress(LookupError, ValueError):
        charset = _codec_name(declared.decode("ascii").strip().lower())
        if charset not in _NOT_CHARSETS:
            b"a".decode(charset, "replace")  # This raises LookupError for codecs such as zlib.
            return _SUPERSETS.get(charset, charset)
    return "utf-8"


def _codec_name(label: str) -> str:
    """Returns Python's name for a charset's label. Raises LookupError.

    w3lib is asked only second, for labels such as windows-31j. It follows the web's rules, which
    lack the DOS code pages and read Big5 otherwise than Windows does.
    """
    try:
        return codecs.lookup(label.replace("windows-", "cp")).name
    except LookupError:
        # Importing w3lib slows every command's start, and few torrents need it.
        from w3lib.encoding import resolve_encoding

        return codecs.lookup(resolve_encoding(label) or label).name
