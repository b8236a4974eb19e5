"""Reads the one number that a text means, by the page's language. Each reader raises ValueError.

Babel knows each language's separators and its words for large numbers, and price-parser knows the
currencies. Where a text still has two readings, it gives no value.
"""

import re
from decimal import Decimal
from functools import cache, lru_cache

from babel import Locale
from babel.numbers import get_currency_precision, get_decimal_symbol, parse_decimal

from infoant.profiles.amounts import (
    DECIMAL_MARK,
    Amount,
    amounts_in,
    candidates,
    currency_in,
    may_be_price,
    without_marks,
)
from infoant.profiles.values import COMMON_LANGUAGES, Language, ambiguous, normalised, unreadable

_MAX_COUNT = 2**63 - 1
_SUPERSCRIPT_CENTS = re.compile(r"(?<=\d)[.,]?(?=[⁰¹²³⁴-⁹]{2})")
_EXPONENT = re.compile(r"(?<![⁰¹²³⁴-⁹])[⁰¹²³⁴-⁹](?![⁰¹²³⁴-⁹])")
# Cents after an apostrophe, as in Spain, or after a colon, as in Sweden.
_OTHER_SEPARATOR = re.compile(r"(?<=\d)(?:['’](?=\d\d(?!\d))|:(?=\d\d ?kr\b))")
_NO_UNITS = re.compile(r"(?<![\d.,])[-–—](?=[.,]\d\d)")  # The dash in "-,99 €" stands for 0.
_SUBUNIT = re.compile(r" ?¢|[pc]\b| ?(?:ct|cents?|pence)\b")
_CURRENCY_AS_SEPARATOR = re.compile(r"(?<![.,]\d\d)(?<=\d) ?€ ?(\d\d)(?![\d.,%]| ?[€%])")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:\.\d\d)*\.\d{3})+")  # India groups by two.
_INITIALS = re.compile(r"\w\.\w\.")  # The M of "M.R.P." is no million.
_EAST_ASIAN = ("zh", "zh_Hant", "ja", "ko")
_ENGLISH_CURRENCIES = ("$", "£")


def read_number(text: str, language: Language | None = None) -> float:
    """Returns the number in a text such as "£51.77", "1.234,5 kg" or "48 mil"."""
    return float(_read(text, language, is_whole=False))


def read_price(text: str, language: Language | None = None) -> float:
    """Returns a price, read as by `read_number`. A text such as "Only 3 left" holds none."""
    number = read_number(text, language)
    if not any(map(may_be_price, amounts_in(normalised(text)))):
        raise unreadable(without_marks(normalised(text)), "a price")
    return number


def read_integer(text: str, language: Language | None = None) -> int:
    """Returns a whole number, read as by `read_number`. So "1.234" can only mean 1234."""
    number = _read(text, language, is_whole=True)
    if number != int(number) or abs(number) > _MAX_COUNT:
        raise unreadable(normalised(text), "a whole number")
    return int(number)


def _read(written: str, language: Language | None, *, is_whole: bool) -> Decimal:
    text = normalised(_EXPONENT.sub("", _SUPERSCRIPT_CENTS.sub(DECIMAL_MARK, written[:10_000])))
    shown = without_marks(text)
    text = _OTHER_SEPARATOR.sub(DECIMAL_MARK, _NO_UNITS.sub("0", text))
    amounts = amounts_in(_CURRENCY_AS_SEPARATOR.sub(rf"{DECIMAL_MARK}\1 €", text))
    try:
        meant = amounts if amounts[1:] and _are_joined(amounts) else candidates(amounts)
        values = [_value_of(each, language, is_whole=is_whole) for each in meant]
    except _Unclear as unclear:
        raise ambiguous(shown, str(unclear)) from None
    if not values:
        raise unreadable(shown, "a number")
    if _is_one_number(amounts, values):
        return sum(values, Decimal())
    if len(set(values)) > 1:
        raise ambiguous(shown, "holds several numbers; pick one with a regex")
    return values[0]


class _Unclear(Exception):
    """An amount has two readings, or none. The message says so in words that follow the text."""


def _is_one_number(amounts: list[Amount], values: list[Decimal]) -> bool:
    """Returns whether the amounts add up to one number, as 1億 and 2345万 do in 1億2345万."""
    is_falling = values == sorted(values, reverse=True)
    return _are_joined(amounts) and len(values) == len(amounts) and is_falling


def _are_joined(amounts: list[Amount]) -> bool:
    """Returns whether only East Asian words for magnitudes stand between the amounts."""
    between = (each.before.strip() for each in amounts[1:])
    return all(word in _magnitudes(None) and not word.isascii() for word in between)


def _value_of(amount: Amount, language: Language | None, *, is_whole: bool) -> Decimal:
    if not is_whole and len(amount.digits) < 3 and _SUBUNIT.match(amount.after):
        raise _Unclear("could be in whole units or in hundredths; pick the number with a regex")
    factor = _factor(amount, language, is_whole=is_whole)
    digits = re.sub(r"[ '’\u066c]", "", amount.digits)
    mark = _decimal_mark(digits, amount, language, is_whole=is_whole, is_scaled=factor > 1)
    whole, _, fraction = digits.rpartition(mark) if mark else (digits, "", "")
    groups = whole.rstrip(".,").replace(",", ".")
    if "." in groups and not _GROUPED.fullmatch(groups):
        raise _Unclear("is not a number")
    value = parse_decimal(f"{groups.replace('.', '') or 0}.{fraction or 0}", locale="en") * factor
    return -value if amount.is_negative else value


def _decimal_mark(
    digits: str, amount: Amount, language: Language | None, *, is_whole: bool, is_scaled: bool
) -> str:
    """Returns the character before the number's fraction, or "" if it has none. Raises _Unclear."""
    if DECIMAL_MARK in digits:
        return DECIMAL_MARK
    marks = re.findall("[.,]", digits)
    if not marks or marks.count(marks[-1]) > 1:
        return ""
    [*others, mark] = marks
    if others or not _GROUPED.fullmatch(digits.replace(",", ".")):
        return str(mark)
    # What is left has one separator and three digits after it, such as 1.299.
    if is_whole and not is_scaled:
        return ""
    return str(mark) if _is_decimal(mark, "" if is_scaled else amount.currency, language) else ""


def _is_decimal(mark: str, currency: str, language: Language | None) -> bool:
    """Returns whether a lone separator before three digits starts a fraction. Raises _Unclear."""
    by_language = bool(language and get_decimal_symbol(language.locale) == mark)
    if language and language.is_certain:
        return by_language
    if currency and _has_three_decimals(currency) and (by_language or not language):
        return by_language or mark == "."
    if language and not (currency and by_language):
        return by_language
    # What is left is a price without a language, or one to which the page's language would give
    # three decimals. Prices seldom have three, so a foreign currency overrules the page's English.
    is_foreign = language and language.is_doubtful and not currency.endswith(_ENGLISH_CURRENCIES)
    if currency and (not language or is_foreign):
        return False
    raise _Unclear("could have thousands or decimals; give the field a locale")


def _factor(amount: Amount, language: Language | None, *, is_whole: bool) -> int:
    """Returns what the word after a number multiplies it by, or 1. Raises _Unclear."""
    after = amount.after.lstrip()
    if not after[:1].isalpha():
        return 1
    word, factor = _magnitude_at(after, _magnitudes(language and language.locale))
    if len(word) == 1 and word.isascii():
        if _INITIALS.match(after):
            return 1
        is_price = bool(amount.currency or currency_in(after[1:].strip()[:3]))
        is_spaced = amount.after != after
        if is_price or (word in "kKMB" and (is_whole or not is_spaced)):
            return factor
        if word == "m" and is_whole and not is_spaced and not amount.digits.isdecimal():
            return factor
        if word == "m" and (is_spaced or not is_whole):
            return 1  # metres
        raise _Unclear(f"could have a unit or a multiple in {word!r}; pick the number with a regex")
    if word or not (language is None or language.is_doubtful):
        return factor
    foreign = {_magnitude_at(after, _long_magnitudes(each))[1] for each in COMMON_LANGUAGES} - {1}
    if len(foreign) > 1 or (foreign and not is_whole):
        raise _Unclear("has a word whose size depends on the language; give the field a locale")
    return foreign.pop() if foreign else 1


def _magnitude_at(text: str, magnitudes: dict[str, int]) -> tuple[str, int]:
    """Returns the longest word for a magnitude with which the text starts, and its factor."""
    lowered = text.lower()
    for word in magnitudes:
        following = text[len(word) : len(word) + 1]
        is_unspaced = word[-1] > "\u3000"  # Chinese, Japanese and Korean go on without a space.
        if lowered.startswith(word) and (
            is_unspaced or not (following.isalpha() or following == "-")
        ):
            return text[: len(word)], magnitudes[word]
    return "", 1


@lru_cache(64)
def _magnitudes(locale: Locale | None) -> dict[str, int]:
    """Returns a language's words for magnitudes, longest first, with those that all pages use."""
    words = {"bn": 10**9, "tsd": 1000, "千": 1000, "百万": 10**6, "千万": 10**7}
    for each in filter(None, (*map(Locale.parse, (*_EAST_ASIAN, "en")), locale)):
        words |= _words_of(each)
    words = {word: factor for word, factor in words.items() if word != "t"}  # It is a tonne.
    return dict(sorted(words.items(), key=lambda each: -len(each[0])))


@cache
def _long_magnitudes(language: str) -> dict[str, int]:
    """Returns those of a language's words that are too long to be taken for units."""
    words = _magnitudes(Locale.parse(language))
    return {word: factor for word, factor in words.items() if len(word) > 2}


def _words_of(locale: Locale) -> dict[str, int]:
    """Returns the words in a locale's compact formats. In `00 mil`, for 10,000, mil is 1,000."""
    words = {}
    for by_plural in locale.compact_decimal_formats.values():
        for by_magnitude in by_plural.values():
            for magnitude, number_format in by_magnitude.items():
                pattern = number_format.pattern.partition(";")[0].replace("'", "")
                word = " ".join(pattern.lstrip("0").split()).rstrip(".").lower()
                if word and pattern.startswith("0"):
                    words[word] = int(magnitude) // 10 ** (pattern.count("0") - 1)
    return words


def _has_three_decimals(currency: str) -> bool:
    return currency in ("KD", "BD", "JD", "DT") or get_currency_precision(currency) == 3
