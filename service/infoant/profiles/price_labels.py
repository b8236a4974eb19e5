"""Tells the price to pay from the other amounts that shops put beside it, by their labels.

Such amounts are an earlier price, a saving, an instalment, the cost of shipping, or the price
without tax. The words are those of common shop templates. An amount with an unknown label remains
a candidate, and a text with two candidates gives no value.
"""

import re

# Stands before an amount whose element's class calls it an earlier price. It is an invisible comma.
OLD_PRICE_MARK = "\u2063"
# Stands where a struck price was left out, so that its label does not pass to the next amount.
STRUCK_MARK = "\u2064"

_OLD_CLASS = re.compile(
    r"old|was|compare|rrp|msrp|strike|strikethrough|struck|crossed|through|savings?"
)
# These need the word "price" beside them, since `font-normal` and `list-item` say nothing.
_OLD_BESIDE_PRICE = re.compile(r"list|regular|normal|org|orig|original|previous|before|pseudo")
_PRICE = re.compile("price|prc")
_EARLIER = (
    r"was|were|rrp|msrp|m\.?r\.?p|list|reg|regular|original(?:ly)?|orig|compare at|retail|before"
    r"|normal(?:ly)?|uvp|statt|vorher|bisher|avant|au lieu de|barré|conseillé|antes|pvp|era|anziché"
    r"|prima|listino|van|adviesprijs|ord|ordinarie|tidigare|før|norm|obniżką|regularna|původně"
    r"|běžná|было|старая"
)
_SAVING = (
    r"save|savings?|sparen|spare?st|ersparnis|économisez|ahorr\w+|economize|risparmi\w*|bespaar"
    r"|spara|oszczędzasz|ušetříte|экономия|скидка|hemat"
)
_SHIPPING = r"shipping|delivery|postage|versand|livraison|envío|frete|spedizione|verzending"
_OTHER = r"dont|approx|zzgl|ex tax|sin impuestos|unit price|member|earn"
_UNSPACED = "省|原[价價]|定[价價]|通常|参考|정가|ประหยัด"
# A label anywhere between the amount and the one before it, or a sign just before it: "+ $5".
_BEFORE = re.compile(
    rf"\b(?:{_EARLIER}|{_SAVING}|{_SHIPPING}|{_OTHER})\b|{_UNSPACED}|{OLD_PRICE_MARK}"
    r"|^\W*de\b|[+=≈~] ?\S{0,4} ?$",
    re.IGNORECASE,
)
# As in "Save up to $5" and "Free shipping over $50", but not in "Free shipping $24".
_NO_PRICE_FOLLOWS = re.compile(
    rf"\b(?:(?:{_SAVING})\b(?: up to)?|(?:{_SHIPPING})\b.*\b(?:over|above|ab|dès|desde|acima de))"
    r":? ?\S{0,4} ?$",
    re.IGNORECASE,
)
# These words start the next label, so that "was" in "was sold out, now $5" labels nothing.
_CURRENT = re.compile(
    r"\b(?:now|sale|our|special|only|jetzt|nur|maintenant|ahora|por|ora|voor|nu)\b|[特现現][价價]"
    rf"|{STRUCK_MARK}",
    re.IGNORECASE,
)
# As in "3x 60 €" and "4 payments of $22", where the count stands just before this text.
_INSTALMENT = re.compile(
    r" ?[x×](?!\w)|.{0,20}\b(?:payments|instal+ments|raten|fois|cuotas|parcelas|rate|rat)\b",
    re.IGNORECASE,
)
# As in "$5 off" and "£20 ex VAT". With a colon after it, the word labels the next amount.
_AFTER = re.compile(
    r" ?\S{0,4}? ?(?:off|gespart|ex(?:cl)?\b\.? ?(?:vat|tax|btw|gst)|netto|ht|bez dph|sin iva)\b"
    r"(?![^\d]*:)",
    re.IGNORECASE,
)
_DISCOUNT = re.compile(r" ?\S{0,4}? ?off\b", re.IGNORECASE)
_WITH_TAX = re.compile(r"\bin[ck]l?\b|税込|brutto|\bttc\b", re.IGNORECASE)


def is_price_field(name: str) -> bool:
    """Returns whether a field's name says that it holds a price."""
    return "price" in name.lower()


def marks_old_price(class_attribute: str) -> bool:
    """Returns whether an element's classes, such as `price--old`, say that it is not the price."""
    for name in re.sub(r"(?<=[a-z])(?=[A-Z])", "-", class_attribute).lower().split():
        words = re.split("[^a-z]+", _PRICE.sub("-", name))
        if any(map(_OLD_CLASS.fullmatch, words)):
            return True
        if _PRICE.search(name) and any(map(_OLD_BESIDE_PRICE.fullmatch, words)):
            return True
    return False


def is_no_price(before: str, after: str) -> bool:
    """Returns whether its words make an amount a saving, an instalment or a minimum order."""
    return bool(
        _INSTALMENT.match(before) or _NO_PRICE_FOLLOWS.search(before) or _DISCOUNT.match(after)
    )


def is_secondary(before: str, after: str, *, is_first: bool) -> bool:
    """Returns whether the text on each side of an amount shows that it is not the price to pay."""
    if _BEFORE.search(_CURRENT.split(before)[-1]):
        return True
    if is_first:
        return bool(_DISCOUNT.match(after))
    if _WITH_TAX.search(before.rpartition("(")[2] + after.partition(")")[0]) and "(" in before:
        return False  # Either of the two may be the price that the user wants.
    is_in_brackets = before.rfind("(") > before.rfind(")") and not _CURRENT.search(before)
    return is_in_brackets or bool(_INSTALMENT.match(before) or _AFTER.match(after))
