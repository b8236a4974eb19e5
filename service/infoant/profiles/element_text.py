"""The text that a reader sees in the parts of a page that a selector has found."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree
from lxml.etree import _Element as Element

from infoant.profiles.amounts import DECIMAL_MARK
from infoant.profiles.price_labels import OLD_PRICE_MARK, STRUCK_MARK, marks_old_price

_BLOCKS = {"br", "p", "div", "li", "dt", "dd", "td", "th", "tr", *(f"h{n}" for n in range(1, 7))}
_UNSEEN = {"script", "style"}
_STRUCK = {"s", "strike", "del"}
_BOUNDARY = "\0"  # Marks where an element begins or ends. No page's text has it.
_CENTS = re.compile(r"(?<=\d)(?:\0+|\s*\0[\s\0]*)(\d\d)\s*(?=\0)(?![\0\s]*[\d%])")
_FOOTNOTE = re.compile(r"\s*\(?\d\)?\s*")
_FOR_MACHINES = re.compile(r"content|value|data-.*")


def text_of(found: Any, *, is_number: bool = False) -> str:
    """Returns the text of any XPath result: an element, a comment, a string or a number.

    For a number, two last digits in an element of their own are marked as cents, and an amount is
    marked as an earlier price if its element's class says so.
    """
    if not isinstance(found, Element):
        return f"{found:.15g}" if isinstance(found, float) else str(found)
    if not isinstance(found.tag, str):  # a comment
        return found.text or ""
    if not len(found):
        return found.text or ""
    text = "".join(_visible_pieces(found, is_number=is_number))
    if not is_number:
        return text
    return _without_old_prices(_CENTS.sub(_as_cents, text).replace(_BOUNDARY, ""), found)


def _without_old_prices(text: str, element: Element) -> str:
    """Removes a struck price where it is repeated, as shops do for screen readers."""
    for struck in filter(_is_struck, element.iterdescendants(etree.Element)):
        old = "".join(struck.itertext()).strip()
        repeated = rf"(?<![\d.,]){re.escape(old)}(?!(?<=\d)[.,]?\d)"
        rest = re.sub(repeated, f" {STRUCK_MARK} ", text) if old else text
        if any(map(str.isdigit, rest)):
            text = rest
    return text


def _as_cents(match: re.Match[str]) -> str:
    """Marks two digits as cents, unless the number before them has its own."""
    has_cents = re.search(r"[.,]\d\d?$", match.string[: match.start()])
    return f"{' ' if has_cents else DECIMAL_MARK}{match[1]}"


def _visible_pieces(top: Element, *, is_number: bool) -> Iterator[str]:
    """Yields an element's text, with spaces around blocks, and without what is struck through."""
    walk = etree.iterwalk(top, ("start", "end", "comment"))
    for event, element in walk:
        is_hidden = (
            element is not top and event != "comment" and _is_hidden(element, is_number=is_number)
        )
        if element.tag in _BLOCKS or (is_hidden and element.tag not in _UNSEEN):
            yield " "
        if is_number and event != "comment":
            yield _BOUNDARY
        if event != "start":
            yield "" if element is top else element.tail or ""
        elif is_hidden:
            if is_number and _is_struck(element):
                yield f"{STRUCK_MARK} "
            walk.skip_subtree()
        else:
            if is_number and element is not top and _is_old_price(element):
                yield f" {OLD_PRICE_MARK} "
            yield element.text or ""


def _is_old_price(element: Element) -> bool:
    classes = element.get("class")
    if not (classes and marks_old_price(classes)):
        return False
    return any(map(str.isdigit, "".join(element.itertext())))


def _is_hidden(element: Element, *, is_number: bool) -> bool:
    if element.tag in _UNSEEN or _is_struck(element):
        return True
    return is_number and element.tag == "sup" and bool(_FOOTNOTE.fullmatch(element.text or ""))


def _is_struck(element: Element) -> bool:
    return element.tag in _STRUCK or "line-through" in (element.get("style") or "")


def without_struck(found: list[Any]) -> list[Any]:
    """Returns the results that are not struck through, such as a price beside the earlier one.

    If all are, the selector must have asked for those.
    """
    if len(found) < 2:
        return found
    return [each for each in found if not any(map(_is_struck, _lineage(each)))] or found


def _lineage(found: Any) -> list[Element]:
    """Returns the element that an XPath result is or lies in, and that element's ancestors."""
    element = found
    if isinstance(found, str):
        element = found.getparent() if hasattr(found, "getparent") else None
        if element is not None and getattr(found, "is_tail", False):
            element = element.getparent()
    if not (isinstance(element, Element) and isinstance(element.tag, str)):
        return []
    return [element, *element.iterancestors()]


def language_tag_of(found: Any) -> str:
    """Returns the `lang` that is nearest to an XPath result, or ""."""
    return next(filter(None, (each.get("lang") for each in _lineage(found))), "")


def is_for_machines(found: Any) -> bool:
    """Returns whether a result is computed or lies in an attribute, where 1.299 has decimals."""
    return isinstance(found, float) or bool(
        _FOR_MACHINES.fullmatch(getattr(found, "attrname", None) or "")
    )
