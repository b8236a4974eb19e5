"""Deletes a search's matches, after a preview."""

from urllib.parse import parse_qsl, urlencode

from flask import Blueprint, redirect, request, url_for

from infoant.api.pruning import PruneRequest, Pruning
from infoant.api.search_request import FILTERS
from infoant.catalogue.space import give_space_back
from infoant.core.errors import InfoantError
from infoant.core.text import counted
from infoant.web.console.actions import Done, acts_once
from infoant.web.console.context import context, require_operator
from infoant.web.console.formats import quoted
from infoant.web.console.forms import Reply, captions_of, filters_in_words
from infoant.web.console.previews import Preview

pages = Blueprint("pruning", __name__)
pages.before_request(require_operator)


@pages.get("/search/prune")
def after_a_preview() -> Reply:
    """Redirects to the search, since a preview leaves its own address in the browser."""
    return redirect(url_for("catalogue.search"), 303)


@pages.post("/search/prune")
@acts_once
def prune() -> Done | Reply:
    """Shows or deletes the matches of the search whose query string is in the form."""
    asked = dict(parse_qsl(request.form.get("search", "")))
    asked.pop("page", None)
    words = asked.get("q", "").strip()
    filters = {name: asked[name] for name in FILTERS if asked.get(name, "").strip()}
    catalogue = context().writable_catalogue()
    pruning = Pruning(
        catalogue, PruneRequest.read({"query": words, **filters}, captions_of(PruneRequest))
    )
    pruning.look()
    subject = "; ".join(filter(None, [words and quoted(words), *filters_in_words(filters)]))
    search = f"{url_for('catalogue.search')}?{urlencode(asked)}"
    preview = Preview(
        ids=pruning.ids,
        digest=pruning.digest,
        read=pruning.describe,
        subject=f"The matches of {subject} in {context().target}. They are not blocked, so a "
        "later job may store them again.",
        button="Delete them" if pruning.ids else "",
        cancel=search,
    )
    if not preview.is_confirmed:
        return preview.page()
    text = f"Deleted {counted(pruning.delete(context().service.catalogues), 'torrent')}."
    try:
        give_space_back(catalogue)
    except InfoantError as error:
        return Done(search, f"{text} Note that {error}.", "warn")
    return Done(search, text)
