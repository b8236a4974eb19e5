"""Lists, adds and lifts blocks."""

from collections.abc import Sequence
from functools import partial
from urllib.parse import parse_qsl, urlencode

from flask import Blueprint, abort, flash, g, redirect, render_template, request, url_for
from werkzeug import Response

from infoant.catalogue.catalogue import Catalogue
from infoant.core.errors import UsageError
from infoant.core.text import counted, revealed, shorten
from infoant.torrents.blocking import Blocking
from infoant.torrents.infohash import batch_items, parse_infohash
from infoant.torrents.storage.blocks import (
    KEYWORD,
    keep_name,
    page_of_blocks,
    read_keyword,
    symbols_warning,
)
from infoant.web.console.context import context
from infoant.web.console.forms import Reply
from infoant.web.console.paging import Paging

pages = Blueprint("blocks", __name__)

_MOST_AT_ONCE = 1000
_ONLY_OPERATORS = (
    "Only an operator may block torrents or lift blocks. To name one, set INFOANT_OPERATORS to "
    "a name in INFOANT_TOKENS, and restart the service."
)


@pages.before_request
def _only_operators_change_blocks() -> None:
    if request.method == "POST" and not g.is_operator:
        abort(403, _ONLY_OPERATORS)


@pages.app_context_processor
def _for_templates() -> dict[str, str]:
    return {"only_operators": _ONLY_OPERATORS}


@pages.get("/blocks")
def index(problem: str = "", **preview: object) -> str:
    """Shows the blocks and the form, with any problem or preview of what a block would delete."""
    catalogue = context().catalogue()
    paging = Paging.asked(50)
    read = partial(page_of_blocks, offset=paging.offset, limit=paging.size + 1)
    blocks = catalogue.read(read) if catalogue else []
    return render_template("blocks.html", blocks=blocks, paging=paging, problem=problem, **preview)


@pages.post("/blocks")
def add() -> Reply:
    """Adds blocks. If they would delete anything, that is shown first and must be confirmed."""
    try:
        hashes, keywords = _asked()
    except UsageError as error:
        return index(str(error)), 400
    catalogue = _writable()
    blocking = Blocking(catalogue, hashes, keywords)
    warnings = list(filter(None, map(symbols_warning, keywords)))
    matches = blocking.look()
    if (matches or warnings) and "confirmed" not in request.form:
        return index(matches=matches, warnings=warnings), 200
    deleted = _enforce(blocking, catalogue, hashes)
    blocked = [
        *map(_quoted, keywords),
        *([counted(len(hashes), "hash", "hashes")] if hashes else []),
    ]
    gone = _quoted(deleted[0]) if len(deleted) == 1 else counted(len(deleted), "torrent")
    flash(f"Blocked {' and '.join(blocked)}; deleted {gone}.", "good")
    return redirect(url_for("blocks.index"), 303)


@pages.post("/torrents/<given>/block")
def block_torrent(given: str) -> Response:
    """Deletes and blocks one torrent, and goes back to the search that found it."""
    infohash = parse_infohash(given)
    if not infohash:
        abort(404, "That is not an infohash.")
    catalogue = _writable()
    blocking = Blocking(catalogue, [infohash], [])
    if not blocking.look() and not context().is_blocked(infohash):
        abort(404, "That torrent is not in the catalogue.")
    # The second of two clicks finds it gone, so the form has the name too.
    deleted = _enforce(blocking, catalogue, [infohash])
    name = deleted[0] if deleted else request.form.get("name") or infohash
    flash(f"{_quoted(name)} is deleted and blocked.", "blocked")
    return redirect(f"{url_for('catalogue.search')}?{_back()}".rstrip("?"), 303)


@pages.post("/blocks/lift")
def lift() -> Response:
    """Removes one block."""
    value = request.form.get("value", "")
    if request.form.get("kind") == KEYWORD:
        Blocking(_writable(), [], [read_keyword(value)]).lift()
        flash(
            f"The block of {_quoted(value)} is lifted. Crawl what it deleted to get that back.",
            "good",
        )
    else:
        infohash = parse_infohash(value) or abort(400, "That is not an infohash.")
        Blocking(_writable(), [infohash], []).lift()
        flash(infohash, "lifted")
    return redirect(url_for("blocks.index"), 303)


def _asked() -> tuple[list[str], list[str]]:
    """Returns the hashes and the keywords in the form. Raises UsageError."""
    hashes = batch_items([request.form.get("hashes", "")])
    keyword = request.form.get("keyword", "")
    wrong = [each for each in hashes if not parse_infohash(each)]
    if wrong:
        raise UsageError(f"{wrong[0]} is not a hash or a magnet link")
    if len(hashes) > _MOST_AT_ONCE:
        raise UsageError(f"that is over {_MOST_AT_ONCE:,} hashes; send them with infoant block")
    if not (hashes or keyword.strip()):
        raise UsageError("give a hash or a keyword")
    try:
        return hashes, [read_keyword(keyword)] if keyword.strip() else []
    except UsageError as error:
        raise UsageError(f"a keyword {error}") from None


def _enforce(blocking: Blocking, catalogue: Catalogue, hashes: Sequence[str]) -> list[str]:
    """Applies the blocks, and returns the names of the torrents that were deleted."""
    deleted = blocking.enforce(context().archive)
    named = {each[:40] for each in hashes}
    for each in deleted if "keep_name" in request.form else ():
        if named & {each.infohash, (each.infohash_v2 or "")[:40]}:
            catalogue.write(partial(keep_name, infohash=each.infohash, name=each.name))
    return [each.name for each in deleted]


def _quoted(text: str) -> str:
    return f"“{shorten(revealed(text), 150)}”"


def _writable() -> Catalogue:
    return context().service.catalogues.check(context().target)


def _back() -> str:
    """Returns the query string of the search that led to the torrent."""
    return urlencode(parse_qsl(request.form.get("back", "")))
