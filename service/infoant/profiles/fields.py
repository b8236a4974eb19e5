"""One field of a profile: where it is in a page, and its type."""

import re
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, Literal, Self

import regex
from cssselect import SelectorError
from lxml import etree
from parsel import css2xpath
from pydantic import BaseModel, ConfigDict, model_validator
from regex import Pattern

from infoant.core.text import shorten
from infoant.profiles.page import Page, absolute
from infoant.profiles.values import (
    read_date,
    read_datetime,
    read_duration,
    read_integer,
    read_number,
    read_text,
    unescape,
)

EXPRESSION_SECONDS = 2

_MAX_VALUES = 100
_BLOCKS = {"br", "p", "div", "li", "dt", "dd", "td", "th", "tr", *(f"h{n}" for n in range(1, 7))}
_QUOTED_OR_BRACKET = re.compile(r"""'[^']*'|"[^"]*"|\[""")
_SEARCHING_PREDICATE = re.compile(r"\[[^\]]*(/|::)")

FieldType = Literal["text", "int", "float", "duration", "date", "datetime", "url"]


class NoMatch(ValueError):
    """A field's selector or pattern finds nothing, as against text that cannot be read."""

    def __init__(self) -> None:
        super().__init__("no match")


class Field(BaseModel):
    """A field as a profile's YAML declares it: a selector or a pattern, and a type."""

    model_config = ConfigDict(extra="forbid")

    css: str | None = None
    xpath: str | None = None
    # It is matched against what `css` or `xpath` found, or else against the page's source.
    regex: str | None = None
    type: FieldType | None = None
    format: str | None = None  # A date's format, for strptime.
    many: bool = False
    required: bool = False

    @model_validator(mode="after")
    def _compiles(self) -> Self:
        if (self.css and self.xpath) or not (self.css or self.xpath or self.regex):
            raise ValueError("needs css, xpath or regex; regex may also follow one of the others")
        if self.format and "%" not in self.format:
            raise ValueError("needs a format with % codes, such as '%d/%m/%Y'")
        try:  # It is run on an empty page, since some faults of an XPath show only then.
            self._texts(Page("http://example.org/", "", b"<p>"))
        except (regex.error, etree.XPathError, SelectorError) as error:
            raise ValueError(f"is not a valid expression: {error}") from None
        return self

    def read(self, page: Page, within: etree._Element | None = None) -> Any:
        """Returns the field's value in a page, or `within` one row.

        Raises ValueError, with the cause.
        """
        try:
            texts = [each for each in self._texts(page, within) if each.strip()]
        except TimeoutError:
            raise ValueError(f"its expression timed out after {EXPRESSION_SECONDS} s") from None
        except etree.XPathError as error:
            raise ValueError(f"its expression failed: {error}") from None
        if not texts:
            raise NoMatch
        values = []
        problems = []
        for text in texts[: _MAX_VALUES if self.many else 1]:
            try:
                values.append(self._typed(text, page))
            except ValueError as problem:
                problems.append(problem)
        if not values:
            raise problems[0]
        return values if self.many else values[0]

    def occurs_in(self, page: Page) -> bool:
        """Returns whether it finds anything, even an element without text. Raises ValueError."""
        if self._path and not self._pattern:
            try:
                found = self._found(page.root, _clock())
            except (TimeoutError, etree.XPathError) as error:
                raise ValueError(f"its expression failed: {str(error) or 'it timed out'}") from None
            # An XPath such as contains(...) gives one boolean, number or text.
            return any(isinstance(each, etree._Element) or each for each in found)
        try:
            self.read(page)
        except NoMatch:
            return False
        return True

    def elements(self, page: Page) -> list[etree._Element]:
        """Returns the elements that `css` or `xpath` finds. Raises ValueError."""
        try:
            found = self._found(page.root, _clock())
        except (TimeoutError, etree.XPathError) as error:
            raise ValueError(f"its expression failed: {str(error) or 'it timed out'}") from None
        return [each for each in found if isinstance(each, etree._Element)]

    @cached_property
    def _pattern(self) -> Pattern[str] | None:
        return regex.compile(self.regex) if self.regex else None

    @cached_property
    def _path(self) -> str | None:
        """The selector as XPath. If it may be slow, each predicate also checks the time limit."""
        path = css2xpath(self.css) if self.css else self.xpath
        if path and _SEARCHING_PREDICATE.search(path):
            # lxml cannot be interrupted, but a predicate that is always true can look at the clock.
            return _QUOTED_OR_BRACKET.sub(lambda m: "[in-time()][" if m[0] == "[" else m[0], path)
        return path

    def _found(self, top: etree._Element, seconds_left: Callable[[], float]) -> list[Any]:
        assert self._path
        clock = {(None, "in-time"): lambda _: bool(seconds_left())}
        found = etree.XPath(self._path, extensions=clock, regexp=False, smart_strings=False)(top)
        return found if isinstance(found, list) else [found]

    def _texts(self, page: Page, within: etree._Element | None = None) -> list[str]:
        """Returns the texts that the selector and then the pattern find. Raises TimeoutError."""
        seconds_left = _clock()
        if self._path:
            found = self._found(page.root if within is None else within, seconds_left)
            texts = list(map(_text_of, found[: 10 * _MAX_VALUES]))
        elif within is None:
            texts = [page.text]
        else:
            texts = [etree.tostring(within, method="html", encoding="unicode", with_tail=False)]
        pattern = self._pattern
        if not pattern:
            return texts
        matches = (
            match
            for text in texts
            for match in pattern.finditer(text.strip(), timeout=seconds_left())
        )
        groups = [
            next(filter(None, match.groups()), "") if pattern.groups else match[0]
            for match in islice(matches, _MAX_VALUES if self.many else 1)
        ]
        return groups if self._path else list(map(unescape, groups))

    def _typed(self, text: str, page: Page) -> object:
        """Converts a text to the field's type. Raises ValueError."""
        match self.type:
            case "int":
                return read_integer(text)
            case "float":
                return read_number(text)
            case "duration":
                return read_duration(text)
            case "date":
                return read_date(text, self.format)
            case "datetime":
                return read_datetime(text, self.format)
            case "url":
                url = absolute(text, page.base_url)
                if not url:
                    raise ValueError(f"{shorten(text.strip(), 60)!r} is not an http(s) address")
                return read_text(url)
        return read_text(text)


def _clock() -> Callable[[], float]:
    """Returns a function that gives the seconds an expression has left, or raises TimeoutError."""
    deadline = time.monotonic() + EXPRESSION_SECONDS

    def seconds_left() -> float:
        left = deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        return left

    return seconds_left


def _visible_text(top: etree._Element) -> Iterator[str]:
    """Yields an element's text without scripts and styles, and with spaces around blocks."""
    for event, element in etree.iterwalk(top, ("start", "end", "comment")):
        if element.tag in _BLOCKS:
            yield " "
        if event != "start":
            yield "" if element is top else element.tail or ""
        elif element is top or element.tag not in ("script", "style"):
            yield element.text or ""


def _text_of(found: Any) -> str:
    """Returns the text of any XPath result: an element, a comment, a string or a number."""
    if isinstance(found, etree._Element) and isinstance(found.tag, str):
        return "".join(_visible_text(found))
    if isinstance(found, etree._Element):  # a comment
        return found.text or ""
    return f"{found:.15g}" if isinstance(found, float) else str(found)
