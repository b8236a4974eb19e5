"""Finds the amounts in a text, and chooses those that it may be about. numbers.py reads them."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from price_parser import Price

from infoant.profiles.price_labels import OLD_PRICE_MARK, STRUCK_MARK, is_no_price, is_secondary

# Stands where the markup shows that cents begin, as in 19<sup>99</sup>. It is the Arabic decimal
# separator, which no language uses for anything else.
DECIMAL_MARK = "\u066b"

_NO_CENTS = re.compile("[.,:][-–—]")
_NUMBER = re.compile(
    rf"(?:(?<![\w.,])[.,])?\d+(?:[ '’\u066c]\d{{3}}(?!\d)|[.,]?{DECIMAL_MARK}\d+|[.,]\d+)*"
)
_MINUS = re.compile(r"(?:^|[\s:(=])[-−]([^\s\d-]{0,4})$|[^\w\s][-−]$")
_WORD_BEFORE = re.compile(r"([^\s\d(-]{1,6})[ \-−]?$")
_WORD_AFTER = re.compile(r"(?:[.,]?[-–—]{1,2}|\.)? ?([^\s\d*,/()]{1,8})")
_DENOMINATOR = re.compile(r"(?:/|\b(?:per|of|von|sur|su|из)) ?$", re.IGNORECASE)
_PER_UNIT = re.compile(r" ?[^\s\d/]{0,4} ?(?:/|per\b|pro\b|je\b)", re.IGNORECASE)
_LABEL_OF_A_PRICE = re.compile(
    r"(?:pri[cjsx]|pre[iczç]|cen[ay]|цен|цін|[价價価]|가격|\bnow|\bfrom)\w*\W*$", re.IGNORECASE
)
_POSSIBLE_CURRENCY = re.compile(r"^ ?(?![a-z]{4}|x\b)[^\s/]+")
_WORD = re.compile(r"[^\W\d]|/")
_SLASH = re.compile(r" ?[^\s\d/]{0,4} ?/ ?[^\w\s]? ?")  # between the prices in "48 лв. / 25 €"
_RANGE = re.compile(
    r" ?[^\s\d]{0,4} ?(?:[-–—~]|to|bis|à|\b(?:a|tot|až|до)\b) ?[^\s\d]{0,4} ?", re.IGNORECASE
)
_WITH_SEPARATOR = re.compile(rf"[.,{DECIMAL_MARK}]\d{{2,3}}$")
# price-parser lacks these.
_CURRENCY_WORDS = {"元", "圆", "원", "đ", "R", "Rs", "rs", "Fr", "zl", "บาท"}


class Amount(NamedTuple):
    """One number in a text, and the text on each side of it up to the next number."""

    digits: str
    before: str
    after: str

    @property
    def currency(self) -> str:
        """The currency that stands beside it, or ""."""
        words = (_WORD_BEFORE.search(self.before), _WORD_AFTER.match(self.after))
        currencies = (currency_in(word[1]) for word in words if word)
        return next(filter(None, currencies), "")

    @property
    def is_money(self) -> bool:
        """Whether it has a currency, or a dash in place of its cents, as in "169,-"."""
        return bool(self.currency or _NO_CENTS.match(self.after))

    @property
    def is_percentage(self) -> bool:
        return self.after.lstrip().startswith("%") or self.before == "%"

    @property
    def is_negative(self) -> bool:
        minus = _MINUS.search(self.before)
        return bool(minus and (not minus[1] or currency_in(minus[1])))


def without_marks(text: str) -> str:
    """Returns a text as the page shows it, without what element_text.py adds for numbers."""
    return re.sub(f"[{OLD_PRICE_MARK}{STRUCK_MARK}] ?", "", text.replace(DECIMAL_MARK, "."))


def amounts_in(text: str) -> list[Amount]:
    between = _NUMBER.split(text)
    return list(map(Amount, _NUMBER.findall(text), between, between[1:]))


def candidates(amounts: list[Amount]) -> list[Amount]:
    """Returns the amounts that the text may be about, without discounts, units and the like."""
    if len(amounts) == 1:
        [only] = amounts
        is_discount = only.is_percentage and any(map(str.isalpha, only.before + only.after))
        return [] if is_discount else amounts
    meant = [each for each in amounts if not each.is_percentage]
    prices = [each for each in meant if each.is_money]
    between = (_NO_CENTS.sub("", without_marks(each.before)) for each in meant[1:])
    if prices and not any(map(_RANGE.fullmatch, between)):
        return _to_pay(prices)
    return [each for each in meant if each is meant[0] or not _DENOMINATOR.search(each.before)]


def _to_pay(prices: list[Amount]) -> list[Amount]:
    """Returns those of a text's prices that nothing marks as secondary, or as that of a unit."""
    before_a_slash = [each for each, other in pairwise(prices) if _SLASH.fullmatch(other.before)]
    of_the_whole = [
        each for each in prices if each in before_a_slash or not _PER_UNIT.match(each.after)
    ]
    left = of_the_whole or prices
    main = [
        each for each in left if not is_secondary(each.before, each.after, is_first=each is left[0])
    ]
    return main or left


def may_be_price(amount: Amount) -> bool:
    """Returns whether an amount is written or labelled as a price, or stands without any words."""
    if is_no_price(amount.before, amount.after):
        return False
    if amount.is_money or _WITH_SEPARATOR.search(amount.digits):
        return True
    # One word after it may be a currency that the libraries lack, unless it is like "left".
    after = _POSSIBLE_CURRENCY.sub("", amount.after, count=1)
    return bool(_LABEL_OF_A_PRICE.search(amount.before)) or not _WORD.search(amount.before + after)


@lru_cache(1024)
def currency_in(word: str) -> str:
    """Returns the currency that a word names, or ""."""
    word = word.strip(".:")
    if word in _CURRENCY_WORDS or word[:1] in ("元", "원"):
        return word
    currency = Price.fromstring(word).currency or Price.fromstring(f"{word}.").currency or ""
    # price-parser also finds letters within a longer word, such as the "eur" of "couleur".
    letters = re.sub(r"[\W_]", "", word)
    is_whole_word = len(letters) <= len(currency) + 1 or not currency.strip(".").isalpha()
    return currency if is_whole_word else ""
