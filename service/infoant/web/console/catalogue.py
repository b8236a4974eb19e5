"""The console's search page, and its page for one torrent."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from flask import Blueprint, abort, g, render_template, request, url_for

from infoant.api.record_search import RecordResults, RecordSearch
from infoant.api.search import Results, Search, with_magnet
from infoant.api.search_request import FILTERS, PAGE_SIZE, SearchRequest
from infoant.api.torrent_files import has_usable_file
from infoant.catalogue.catalogue import Catalogue
from infoant.core.errors import BadParameter, DatabaseFault
from infoant.search.query import Order, with_prefixes
from infoant.sites.records.reads import any_records
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.storage.reads import read_torrent
from infoant.torrents.storage.stored import last_id
from infoant.web.console.context import context
from infoant.web.console.forms import captions_of, filters_in_words
from infoant.web.console.paging import Paging
from infoant.web.console.records import shown_records
from infoant.web.console.search_hints import hints
from infoant.web.console.suspicions import suspicions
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
        filtered=filters_in_words(options, _CAPTIONS_FOR_PAGES if in_pages else {}),
        may_prune=g.is_operator and any(request.args.get(n, "").strip() for n in ("q", *FILTERS)),
        feed=_feed(options),
        filters={name: parameters[name] for name in FILTERS},
        orders=[each for each in Order if each != Order.RELEVANCE],
        **found,
    )
    return page, status


def _run_search(options: dict[str, object], *, in_pages: bool) -> dict[str, object]:
    """Returns the results and the hints, as values for the template."""
    captions = captions_of(SearchRequest, _CAPTIONS_FOR_PAGES if in_pages else {})

    def search_for(text: str) -> Search:
        return Search.of(SearchRequest.read({"query": text, **options}, captions))

    def run(search: Search, catalogue: Catalogue) -> Results | RecordResults:
        return RecordSearch(search).run(catalogue) if in_pages else search.run(catalogue)

    text = request.args.get("q", "").strip()
    search = search_for(text)
    catalogue = context().catalogue()
    results = run(search, catalogue) if catalogue else None
    found: dict[str, object] = {"results": results}
    if catalogue and isinstance(results, RecordResults):
        found["records"] = shown_records(catalogue, results.records)
    elif catalogue and isinstance(results, Results):
        found["suspicions"] = suspicions(catalogue, context().rules, results.torrents)
    is_miss = not (results and results.total)
    if is_miss:
        found["has_nothing"] = not (catalogue and _has_any(catalogue, in_pages=in_pages))
        wider = with_prefixes(text)
        if catalogue and search.query and wider != text and run(search_for(wider), catalogue).total:
            found["by_prefixes"] = wider
        if search.infohash and not in_pages:
            found["missing"] = search.infohash
            found["is_blocked"] = context().is_blocked(search.infohash)
    found["hints"] = list(hints(search, request.args, found_no_torrent=is_miss and not in_pages))
    return found


def _has_any(catalogue: Catalogue, *, in_pages: bool) -> bool:
    return catalogue.read(any_records) if in_pages else catalogue.read(last_id) > 0


@pages.get("/torrents/<given>")
def torrent(given: str) -> str | tuple[str, int]:
    """Shows one torrent with its tree of files."""
    infohash = parse_infohash(given)
    catalogue = context().catalogue()
    row = catalogue.read(lambda db: read_torrent(db, infohash)) if infohash and catalogue else None
    if not (catalogue and row):
        if infohash and context().is_blocked(infohash):
            cause = "That torrent is blocked."
            return render_template("error.html", status=404, cause=cause, blocked=infohash), 404
        abort(404, "That torrent is not in the catalogue.")
    matched = next(
        (each for each in row["files"] if each["path"] == request.args.get("file")), None
    )
    tree = Folder()
    for file in row["files"][:_MAX_FILES_SHOWN]:
        tree.add(file["path"], file["size"], file is matched)
    return render_template(
        "torrent.html",
        torrent=with_magnet(row, catalogue),
        suspicion=suspicions(catalogue, context().rules, [row]).get(row["id"]),
        matched=matched,
        tree=tree,
        shown=min(len(row["files"]), _MAX_FILES_SHOWN),
    )


def _feed(options: dict[str, str]) -> str:
    """Returns the address of the Torznab feed for the current search."""
    asked = {"t": "search", "q": request.args.get("q", "")} | options | {"order": ""}
    query = urlencode({name: value for name, value in asked.items() if value})
    return f"{request.script_root}{torznab.PATH}?{query}"
