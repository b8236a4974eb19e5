"""Lists, adds and lifts blocks."""

import hashlib
import re
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from urllib.parse import parse_qsl, urlencode

from flask import Blueprint, abort, g, redirect, render_template, request, url_for

from infoant.core.errors import UsageError
from infoant.core.text import counted, storable
from infoant.torrents.blocking import Blocking
from infoant.torrents.infohash import batch_items, parse_infohash
from infoant.torrents.storage.blocks import (
    KEYWORD,
    Block,
    keep_name,
    page_of_blocks,
    read_keyword,
    symbols_warning,
)
from infoant.torrents.storage.stored import StoredTorrent
from infoant.web.console.actions import Done, acts_once, result_of
from infoant.web.console.context import context, require_operator
from infoant.web.console.formats import quoted
from infoant.web.console.forms import Reply
from infoant.web.console.paging import Paging
from infoant.web.console.previews import Preview

pages = Blueprint("blocks", __name__)
pages.before_request(require_operator)

_MOST_AT_ONCE = 1000
# A magnet link's name may hold commas, as in "&dn=One, two". So a comma ends the link only if a
# hash or another link follows it.
_BEFORE_A_HASH = re.compile(r"\n|[,;]\s*(?=magnet:|[0-9a-z]{32})", re.IGNORECASE)


@pages.get("/blocks")
def index(problem: str = "") -> str:
    """Shows the form, and the blocks that match the words or the hash in `q`."""
    catalogue = context().catalogue()
    paging = Paging.asked(50)
    text = storable(request.args.get("q", "")).strip()
    read = partial(page_of_blocks, offset=paging.offset, limit=paging.size + 1, text=text)
    blocks = catalogue.read(read) if catalogue else []
    return render_template("blocks.html", blocks=blocks, paging=paging, problem=problem)


@pages.post("/blocks")
@acts_once
def add() -> Done | Reply:
    """Adds blocks. If they would delete anything, that is shown first and must be confirmed."""
    if "cancel" in request.form:
        return index(), 200  # The form shows what was typed into it.
    try:
        hashes, keywords = _asked()
    except UsageError as error:
        return index(str(error)), 400
    blocking = Blocking(context().writable_catalogue(), hashes, keywords, added_by=_visitor())
    names = list(map(quoted, keywords))
    if hashes:
        names.append(counted(len(hashes), "hash", "hashes"))
    subject = " and ".join(names)
    matches = blocking.look()
    if not matches and blocking.is_in_force():
        return Done(url_for("blocks.index"), f"Already blocked: {subject}.", "warn")
    warnings = list(filter(None, map(symbols_warning, keywords)))
    preview = _preview(blocking, matches, subject, warnings)
    if preview:
        return preview
    deleted = _enforce(blocking, hashes)
    return Done(url_for("blocks.index"), f"Blocked {subject}; {deleted}.")


@pages.post("/torrents/<given>/block")
@acts_once
def block_torrent(given: str) -> Done:
    """Deletes and blocks one torrent, and goes back to the search that found it."""
    infohash = parse_infohash(given) or abort(404, "That is not an infohash.")
    blocking = Blocking(context().writable_catalogue(), [infohash], [], added_by=_visitor())
    back = urlencode(parse_qsl(request.form.get("back", "")))
    search = f"{url_for('catalogue.search')}?{back}".rstrip("?")
    matches = blocking.look()
    if not matches:
        if not context().is_blocked(infohash):
            abort(404, "That torrent is not in the catalogue.")
        return Done(search, "That torrent had been blocked already.", "warn", infohash)
    _enforce(blocking, [infohash])
    return Done(search, f"{quoted(matches[0].name)} is deleted and blocked.", infohash=infohash)


@pages.post("/blocks/lift")
@acts_once
def lift() -> Done:
    """Removes one block, in a way that `undo_lift` can take back."""
    value = request.form.get("value", "")
    catalogue = context().writable_catalogue()
    if request.form.get("kind") == KEYWORD:
        infohash = ""
        blocking = Blocking(catalogue, [], [read_keyword(value)])
    else:
        infohash = parse_infohash(value) or abort(400, "That is not an infohash.")
        blocking = Blocking(catalogue, [infohash], [])
    blocks = blocking.stored_blocks()
    if not blocking.lift():
        return Done(url_for("blocks.index"), f"{quoted(value)} was not blocked.", "warn")
    text = f"Lifted the block of {quoted(value)}. What it deleted comes back only when crawled."
    lifted = [each._asdict() | {"added_at": str(each.added_at)} for each in blocks]
    return Done(url_for("blocks.index"), text, infohash=infohash, lifted=lifted)


@pages.post("/blocks/undo")
@acts_once
def undo_lift() -> Done | Reply:
    """Puts a lifted block back as it was. What it would delete by now is shown first."""
    lifting = result_of(request.form.get("lift", ""))
    if not (lifting and lifting.lifted):
        abort(404, "That was lifted too long ago to be undone. Block it again.")
    blocks = [
        Block(**each | {"added_at": datetime.fromisoformat(each["added_at"])})
        for each in lifting.lifted
    ]
    blocking = Blocking.of_blocks(context().writable_catalogue(), blocks)
    subject = quoted(blocks[0].value)
    preview = _preview(blocking, blocking.look(), subject)
    if preview:
        return preview
    deleted = _enforce(blocking, [])
    return Done(url_for("blocks.index"), f"Put the block of {subject} back; {deleted}.")


@pages.get("/blocks/undo")
@pages.get("/blocks/lift")
def after_a_form() -> Reply:
    """Redirects to the list, since a preview or an error leaves its address in the browser."""
    return redirect(url_for("blocks.index"), 303)


def _asked() -> tuple[list[str], list[str]]:
    """Returns the hashes and the keywords in the form. Raises UsageError."""
    hashes = batch_items(
        part if "magnet:" in part.lower() else re.sub("[,;]", " ", part)
        for part in _BEFORE_A_HASH.split(request.form.get("hashes", ""))
    )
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


def _preview(
    blocking: Blocking, matches: Sequence[StoredTorrent], subject: str, warnings: Sequence[str] = ()
) -> Reply | None:
    """Returns the page that shows the matches, or None if the blocks may be applied now."""
    hashes = "".join(sorted(each.infohash for each in matches))
    preview = Preview(
        ids=sorted(each.id for each in matches),
        digest=hashlib.sha256(hashes.encode()).hexdigest(),
        read=blocking.describe,
        subject=f"A block of {subject} deletes its matches from {context().target}.",
        button="Delete and block",
        cancel="" if request.endpoint == "blocks.add" else url_for("blocks.index"),
        warnings=warnings,
    )
    needs_consent = preview.ids or warnings or preview.was_shown
    return preview.page() if needs_consent and not preview.is_confirmed else None


def _enforce(blocking: Blocking, hashes: Sequence[str]) -> str:
    """Applies the blocks, and returns in words what was deleted."""
    deleted = blocking.enforce(context().archive)
    named = {each[:40] for each in hashes}
    catalogue = context().writable_catalogue()
    for each in deleted if "keep_name" in request.form else ():
        if named & {each.infohash, (each.infohash_v2 or "")[:40]}:
            catalogue.write(partial(keep_name, infohash=each.infohash, name=each.name))
    if len(deleted) == 1:
        return f"deleted {quoted(deleted[0].name)}"
    return f"deleted {counted(len(deleted), 'torrent')}" if deleted else "nothing stored matched"


def _visitor() -> str:
    """Returns who is using the console, as a block records it."""
    return f"{g.master or g.address} in the console"
