"""The console's search page, and its page for one torrent."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, abort, render_template, request, url_for

from infoant.api.record_search import RecordSearch
from infoant.api.search import Search, with_magnet
from infoant.api.search_request import FILTERS, PAGE_SIZE, SearchRequest
from infoant.api.torrent_files import has_usable_file
from infoant.core.errors import BadParameter, DatabaseFault
from infoant.search.query import Order
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.storage.reads import read_torrent
from infoant.web.console.context import context
from infoant.web.console.forms import captions_of
from infoant.web.console.paging import Paging
from infoant.web.console.search_hints import hints
from infoant.web.feeds import torznab

pages = Blueprint("catalogue", __name__)

_OPTIONS = (*FILTERS, "order")
_PAGE_OPTIONS = ("since", "until")
_CAPTIONS_FOR_PAGES = {"since": "Changed from", "until": "Changed until"}
_MAX_FILES_SHOWN = 2000
_MAX_DEPTH = 10


@dataclass
class Folder:
    """A folder in a torrent's tree.

    Each file is a name, a size and whether the search matched it.
    """

    size: int = 0
    folders: dict[str, "Folder"] = field(default_factory=dict)
    files: list[tuple[str, int, bool]] = field(default_factory=list)

    def add(self, path: str, size: int, is_match: bool, depth: int = 0) -> None:
        self.size += size
        name, _, rest = path.partition("/")
        if rest and depth < _MAX_DEPTH:
            self.folders.setdefault(name, Folder()).add(rest, size, is_match, depth + 1)
        else:
            self.files.append((path, size, is_match))


@pages.app_template_global()
def file_link(torrent: dict[str, Any]) -> str | None:
    """Returns the address of a torrent's file, if there is one that a client can use."""
    is_usable = has_usable_file(torrent, context().archive)
    return url_for("json_api.file", given=torrent["infohash"]) if is_usable else None


@pages.get("/search")
def search() -> tuple[str, int]:
    """Shows the search form, with the torrents or page records that match."""
    in_pages = request.args.get("in") == "pages"
    names = _PAGE_OPTIONS if in_pages else _OPTIONS
    options = {name: request.args.get(name, "") for name in names}
    paging = Paging.asked(PAGE_SIZE)
    status = 200
    try:
        found = _run_search({**options, "offset": paging.offset}, in_pages=in_pages)
    except BadParameter as error:
        found = {"problem": f"{error.name} {error.problem}"}
        status = 400
    except DatabaseFault as error:
        found = {"problem": f"{context().target} cannot be read: {error}"}
        status = 503
    parameters = SearchRequest.parameters()
    page = render_template(
        "search.html",
        in_pages=in_pages,
        paging=paging,
        filtered=any(options.values()),
        feed=_feed(options),
        filters={name: parameters[name] for name in FILTERS},
        orders=[each for each in Order if each != Order.RELEVANCE],
        **found,
    )
    return page, status


def _run_search(options: dict[str, object], *, in_pages: bool) -> dict[str, object]:
    """Returns the results and the hints, as values for the template."""
    values = {"query": request.args.get("q", ""), **options}
    captions = captions_of(SearchRequest, _CAPTIONS_FOR_PAGES if in_pages else {})
    search = Search.of(SearchRequest.read(values, captions))
    chosen = RecordSearch(search) if in_pages else search
    catalogue = context().catalogue()
    results = chosen.run(catalogue) if catalogue else None
    is_empty = not (results and results.total)
    missing = search.infohash if is_empty and not in_pages else None
    return {
        "results": results,
        "hints": list(hints(search, request.args, is_empty=is_empty)),
        "missing": missing,
        "is_blocked": bool(missing and context().is_blocked(missing)),
    }


@pages.get("/torrents/<given>")
def torrent(given: str) -> str:
    """Shows one torrent with its tree of files."""
    infohash = parse_infohash(given)
    catalogue = context().catalogue()
    row = catalogue.read(lambda db: read_torrent(db, infohash)) if infohash and catalogue else None
    if not (catalogue and row):
        is_blocked = infohash and context().is_blocked(infohash)
        abort(404, f"That torrent is {'blocked' if is_blocked else 'not in the catalogue'}.")
    tree = Folder()
    matched = request.args.get("file")
    for at, file in enumerate(row["files"]):
        if at < _MAX_FILES_SHOWN or file["path"] == matched:
            tree.add(file["path"], file["size"], file["path"] == matched)
    shown = min(len(row["files"]), _MAX_FILES_SHOWN)
    return render_template(
        "torrent.html", torrent=with_magnet(row, catalogue), tree=tree, shown=shown
    )


def _feed(options: dict[str, str]) -> str:
    """Returns the address of the Torznab feed for the current search."""
    asked = {"t": "search", "q": request.args.get("q", "")} | options | {"order": ""}
    query = urlencode({name: value for name, value in asked.items() if value})
    return f"{request.script_root}{torznab.PATH}?{query}"
