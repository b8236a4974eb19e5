"""Reads a page's tags, headings and text without building its tree.

A tree takes many times its page's size, and libxml2 stops building one at a depth of 2,048, which
a long list with an unclosed tag reaches.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from io import StringIO
from typing import Any, NamedTuple

from lxml import etree

_PIECE_BYTES = 2**14
# The parser searches all open elements for each end tag. So at this depth, a new one takes over.
_MOST_OPEN = 2000
_HEADINGS = ("title", "h1")
_LONGEST_HEADING = 500
_NEVER_SHOWN = ("script", "style", "template")
_OTHER_SPACE = re.compile(r"\s{2,}|[^\S ]")  # any white space but a single blank


class Tag(NamedTuple):
    """An element's start tag."""

    name: str
    attributes: Mapping[str, str]
    is_in_noscript: bool


class TagReader:
    """One pass through an HTML page. It is the target that lxml's parser calls."""

    def __init__(self, wanted: Collection[str] = ()) -> None:
        self._wanted = wanted
        self._tags: list[Tag] = []
        self._depth = 0
        self._noscripts = 0
        self._texts: dict[str, str] = {}  # of the first heading of each kind
        self._open_headings: list[str] = []

    @property
    def headings(self) -> tuple[str, str]:
        """The texts of the first title and the first h1 among what has been read."""
        title, h1 = (self._texts.get(name, "")[:_LONGEST_HEADING] for name in _HEADINGS)
        return " ".join(title.split()), " ".join(h1.split())

    def read(self, html: bytes) -> Iterator[Tag]:
        """Yields the wanted tags of a page that is in UTF-8."""
        position = 0
        while position < len(html):
            self._depth = 0
            target: Any = self  # lxml's stubs ask for more methods than lxml does.
            parser = etree.HTMLParser(target=target, encoding="utf-8", huge_tree=True)
            while position < len(html) and self._depth < _MOST_OPEN:
                # A piece ends before a tag, so that a new parser can begin there.
                end = html.find(b"<", position + _PIECE_BYTES)
                end = len(html) if end < 0 else end
                parser.feed(html[position:end])
                position = end
                yield from self._take_tags()
            with suppress(etree.XMLSyntaxError):  # It is raised if there was no element at all.
                parser.close()
            yield from self._take_tags()

    def start(self, name: str, attributes: Mapping[str, str]) -> None:
        self._depth += 1
        if name in self._wanted:
            self._tags.append(Tag(name, attributes, self._noscripts > 0))
        elif name == "noscript":
            self._noscripts += 1
        elif name in _HEADINGS and name not in self._texts:
            self._texts[name] = ""
            self._open_headings.append(name)

    def end(self, name: str) -> None:
        self._depth -= 1
        if name == "noscript":
            self._noscripts -= 1
        elif name in self._open_headings:
            self._open_headings.remove(name)

    def data(self, text: str) -> None:
        for name in self._open_headings:
            if len(self._texts[name]) < _LONGEST_HEADING:
                self._texts[name] += text

    def close(self) -> None:
        pass

    def _take_tags(self) -> list[Tag]:
        tags, self._tags = self._tags, []
        return tags


class TextReader(TagReader):
    """A pass that collects the text which a browser shows."""

    def __init__(self) -> None:
        super().__init__()
        self._text = StringIO()
        self._hidden_depth = 0  # how many open elements are hidden, or are within a hidden one

    @property
    def text(self) -> str:
        """What has been read, with one blank for each run of tags and white space."""
        return _OTHER_SPACE.sub(" ", self._text.getvalue())

    def start(self, name: str, attributes: Mapping[str, str]) -> None:
        super().start(name, attributes)
        if self._hidden_depth or name in _NEVER_SHOWN or "hidden" in attributes:
            self._hidden_depth += 1
        self._text.write(" ")

    def end(self, name: str) -> None:
        super().end(name)
        self._hidden_depth = max(self._hidden_depth - 1, 0)
        self._text.write(" ")

    def data(self, text: str) -> None:
        if not self._hidden_depth:
            self._text.write(text)
