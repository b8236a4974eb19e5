"""One field of a profile: where it is in a page, and its type."""

import re
import time
from collections.abc import Callable
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, Literal, NamedTuple, Self

import regex
from cssselect import SelectorError
from lxml import etree
from parsel import css2xpath
from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator
from regex import Pattern

from infoant.core.text import shorten
from infoant.profiles.amounts import without_marks
from infoant.profiles.dates import read_date, read_datetime
from infoant.profiles.element_text import is_for_machines, language_tag_of, text_of, without_struck
from infoant.profiles.numbers import read_integer, read_number, read_price
from infoant.profiles.page import Page, absolute
from infoant.profiles.price_labels import is_price_field
from infoant.profiles.values import Language, language_of, read_duration, read_text, unescape

EXPRESSION_SECONDS = 2

_MAX_VALUES = 100
_PLAIN_NUMBER = re.compile(r"\s*-?\d+\.\d+\s*")
_QUOTED_OR_BRACKET = re.compile(r"""'[^']*'|"[^"]*"|\[""")
_SEARCHING_PREDICATE = re.compile(r"\[[^\]]*(/|::)")

FieldType = Literal["text", "int", "float", "duration", "date", "datetime", "url"]


def _known_locale(tag: str) -> str:
    if not language_of(tag):
        raise ValueError(f"{tag!r} is not a language tag such as de, pt-BR or en_US")
    return tag


LocaleTag = Annotated[str, AfterValidator(_known_locale)]


class _Text(NamedTuple):
    """A text that a field has found, and the XPath result that it came from, if any."""

    text: str
    source: Any = None


class NoMatch(ValueError):
    """A field's selector or pattern finds nothing, as against text that cannot be read."""

    def __init__(self) -> None:
        super().__init__("no match")


class Field(BaseModel):
    """A field as a profile's YAML declares it: a selector or a pattern, and a type."""

    model_config = ConfigDict(extra="forbid")

    css: str | None = None
    """A selector, which may end in `::text` or `::attr(name)`. An element gives its text, without
    what is struck through.
    """
    xpath: str | None = None
    """An XPath, in place of `css`."""
    regex: str | None = None
    """A pattern, which gives its first group that matched, or else its whole match. It is searched
    for in what `css` or `xpath` found, or else in the page's source.
    """
    type: FieldType | None = None
    """`text`, `int`, `float`, `duration`, `date`, `datetime` or `url`. A field that is named like a
    column of `video` has that column's type by default. A `float` with `price` in its name takes no
    number from a text such as "Only 3 left".
    """
    format: str | None = None
    """A date's format, for `strptime`."""
    locale: LocaleTag | None = None
    """The language in which numbers and dates are read, such as `de` or `en-GB`. The default is the
    profile's, or else the page's.
    """
    many: bool = False
    """Whether to give a list of up to 100 values, and not only the first."""
    required: bool = False
    """Whether the version matches only if this field does. Any other field may be null."""

    _is_price: bool = False

    def note_name(self, name: str) -> None:
        """Tells the field its name in the profile, which shows whether a float is a price."""
        self._is_price = is_price_field(name)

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
            texts = [each for each in self._texts(page, within) if without_marks(each.text).strip()]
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
        """Returns the XPath's results. Its strings know the element or attribute they lie in."""
        assert self._path
        clock = {(None, "in-time"): lambda _: bool(seconds_left())}
        found = etree.XPath(self._path, extensions=clock, regexp=False, smart_strings=True)(top)
        return found if isinstance(found, list) else [found]

    def _texts(self, page: Page, within: etree._Element | None = None) -> list[_Text]:
        """Returns the texts that the selector and then the pattern find. Raises TimeoutError."""
        seconds_left = _clock()
        if self._path:
            found = self._found(page.root if within is None else within, seconds_left)
            is_number = self.type in ("int", "float")
            texts = [
                _Text(text_of(each, is_number=is_number), each)
                for each in without_struck(found[: 10 * _MAX_VALUES])
            ]
        elif within is None:
            texts = [_Text(page.text)]
        else:
            source = etree.tostring(within, method="html", encoding="unicode", with_tail=False)
            texts = [_Text(source, within)]
        return self._matches(texts, seconds_left) if self._pattern else texts

    def _matches(self, texts: list[_Text], seconds_left: Callable[[], float]) -> list[_Text]:
        """Returns the pattern's first group that matched, or its whole match, for each match."""
        pattern = self._pattern
        assert pattern
        matches = (
            (match, source)
            for text, source in texts
            for match in pattern.finditer(without_marks(text).strip(), timeout=seconds_left())
        )
        found = []
        for match, source in islice(matches, _MAX_VALUES if self.many else 1):
            text = next(filter(None, match.groups()), "") if pattern.groups else match[0]
            found.append(_Text(text if self._path else unescape(text), source))
        return found

    def _language(self, found: _Text, page: Page) -> Language | None:
        """Returns the language by which a text is read: the field's own, or else the page's."""
        if is_for_machines(found.source) and _PLAIN_NUMBER.fullmatch(found.text):
            return language_of("en", is_certain=True)
        if self.locale:
            return language_of(self.locale, is_certain=True)
        return language_of(language_tag_of(found.source) or page.language_tag)

    def _typed(self, found: _Text, page: Page) -> object:
        """Converts a text to the field's type. Raises ValueError."""
        text = found.text
        match self.type:
            case "int":
                return read_integer(text, self._language(found, page))
            case "float":
                read = read_price if self._is_price else read_number
                return read(text, self._language(found, page))
            case "duration":
                return read_duration(text)
            case "date":
                return read_date(text, self.format, self._language(found, page))
            case "datetime":
                return read_datetime(text, self.format, self._language(found, page))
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
