"""Reads a page's JSON-LD and microdata into nodes of one shape."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from infoant.profiles.page import Page
from infoant.profiles.values import unescape

Node = dict[str, Any]

# The properties of a video whose values are objects, and so may be given by reference.
_REFERRING = frozenset({"author", "creator", "thumbnail", "image", "interactionstatistic"})
# The JSON may be wrapped in a comment or a CDATA section.
_JSON_START = re.compile(r"(?<!CDATA)(?<!<!)[\[{]")
_STRING_OR_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*+[\]}])', re.DOTALL)


def nodes_in(page: Page) -> list[tuple[str, Node]]:
    """Returns every object of the page's structured data, with the name of its syntax.

    An author or an image that is given by its `@id` is replaced by the object with that id.
    """
    nodes = [(syntax, node) for syntax, tree in _trees(page) for node in _nodes(tree)]
    by_id: dict[str, Node] = {}
    for _, node in nodes:
        if isinstance(node.get("@id"), str):
            by_id[node["@id"]] = node | by_id.get(node["@id"], {})

    def resolved(value: Any) -> Any:
        reference = value.get("@id") if isinstance(value, dict) else value
        target = by_id.get(reference) if isinstance(reference, str) else None
        return target | as_node(value) if target else value

    for _, node in nodes:
        for key in _REFERRING.intersection(node):
            node[key] = list(map(resolved, each_of(node[key])))
    return nodes


def _trees(page: Page) -> Iterator[tuple[str, Any]]:
    """Yields each tree of JSON-LD or microdata, with the name of its syntax."""
    # Importing extruct takes a quarter of a second, and most processes never need it.
    from extruct.w3cmicrodata import MicrodataExtractor

    for script in page.root.iter("script"):
        if "ld+json" in script.get("type", "").lower():
            with suppress(ValueError, RecursionError):  # one broken block must not hide the rest
                yield "json-ld", _parse_json(script.text or "")
    if "itemscope" in page.text:
        with suppress(ValueError, RecursionError):
            yield "microdata", MicrodataExtractor().extract_items(page.root, page.base_url)


def _parse_json(text: str) -> Any:
    """Parses a script's JSON, also if a template has escaped its quotes. Raises ValueError."""
    try:
        return _parse_leniently(text)
    except ValueError:
        return _parse_leniently(unescape(text))


def _parse_leniently(text: str) -> Any:
    """Parses the first JSON value in a text, and allows a comma after a last member."""
    start = _JSON_START.search(text)
    if not start:
        raise ValueError("the script holds no JSON")
    text = _STRING_OR_TRAILING_COMMA.sub(lambda match: match[1] or "", text[start.start() :])
    return json.JSONDecoder(strict=False).raw_decode(text)[0]


def _nodes(tree: Any) -> Iterator[Node]:
    """Yields every object in the tree, outermost first."""
    queue = [tree]
    for value in queue:
        if isinstance(value, dict):
            node = as_node(value)
            yield node
            queue += node.values()
        elif isinstance(value, list):
            queue += value


def as_node(value: Any) -> Node:
    """Returns an object of either syntax as a flat dictionary, or an empty one for other values.

    Its keys are in lower case, since pages write both embedUrl and embedURL.
    """
    if not isinstance(value, dict):
        return {}
    inner = value.get("properties")
    flat = {"@type": value.get("type"), **(inner if isinstance(inner, dict) else value)}
    return {key.lower(): each for key, each in flat.items() if each is not None}


def types_of(node: Node, key: str = "@type") -> set[str]:
    """Returns a node's schema.org types, without their prefixes."""
    return {re.split("[/:#]", each)[-1] for each in texts_in(node.get(key), "@type", "@id")}


def each_of(value: Any) -> list[Any]:
    """Returns a property's values, of which it may have one or a list."""
    return value if isinstance(value, list) else [value]


def texts_in(value: Any, *keys: str) -> list[str]:
    """Returns the texts in a value or a list. From an object, it takes those under `keys`."""
    inner = [as_node(each).get(key) for each in each_of(value) for key in (*keys, "@value")]
    plain = [*each_of(value), *(each for some in inner for each in each_of(some))]
    texts = (str(each) for each in plain if type(each) in (str, int, float))
    # A script's text is not unescaped by the HTML parser, though sites escape it all the same.
    return [unescape(each) for each in texts if each.strip()]
