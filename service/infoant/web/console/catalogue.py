"""Search, and a torrent's page."""

from dataclasses import dataclass, field
from urllib.parse import urlencode

from flask import Blueprint, abort, render_template, request

from infoant.api.record_search import RecordSearch
from infoant.api.search import FILTERS, PAGE_SIZE, Search, with_magnet
from infoant.catalogue.tables import KINDS
from infoant.core.errors import BadParameter, DatabaseFault
from infoant.search.query import Order
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.rules import CATEGORIES, LANGUAGES
from infoant.torrents.storage.reads import read_torrent
from infoant.web.console.context import context
from infoant.web.console.paging import Paging
from infoant.web.console.search_hints import hints
from infoant.web.feeds import torznab

pages = Blueprint("catalogue", __name__)

_OPTIONS = (*FILTERS, "order")
_PAGE_OPTIONS = ("since", "until")
_FIELD_NAMES = {"query": "the search", "minSize": "“At least”", "maxSize": "“At most”"}
_MAX_FILES_SHOWN = 2000
_MAX_DEPTH = 10


@dataclass
class Folder:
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


@pages.get("/search")
def search() -> tuple[str, int]:
    in_pages = request.args.get("in") == "pages"
    options = {
        name: request.args.get(name, "") for name in (_PAGE_OPTIONS if in_pages else _OPTIONS)
    }
    paging, results, problem, status = Paging.asked(PAGE_SIZE), None, "", 200
    notes, missing, is_blocked = [], None, False
    try:
        search = Search.read(request.args.get("q", ""), offset=paging.offset, limit=None, **options)
        chosen = RecordSearch(search) if in_pages else search
        results = chosen.run(catalogue) if (catalogue := context().catalogue()) else None
        is_empty = not (results and results.total)
        notes = list(hints(search, request.args, is_empty=is_empty))
        if is_empty and not in_pages and (missing := search.infohash):
            is_blocked = context().is_blocked(missing)
    except BadParameter as error:
        problem, status = f"{_FIELD_NAMES.get(error.name, error.name)} {error.problem}", 400
    except DatabaseFault as error:
        problem, status = f"{context().target} cannot be read: {error}", 503
    page = render_template(
        "search.html",
        results=results,
        in_pages=in_pages,
        problem=problem,
        paging=paging,
        filtered=any(options.values()),
        hints=notes,
        missing=missing,
        is_blocked=is_blocked,
        feed=_feed(options),
        choices={
            "category": CATEGORIES,
            "language": LANGUAGES,
            "kind": KINDS,
            "order": list(Order)[1:],
        },
    )
    return page, status


@pages.get("/torrents/<given>")
def torrent(given: str) -> str:
    infohash, catalogue = parse_infohash(given), context().catalogue()
    row = catalogue.read(lambda db: read_torrent(db, infohash)) if infohash and catalogue else None
    if not row:
        is_blocked = infohash and context().is_blocked(infohash)
        abort(404, f"That torrent is {'blocked' if is_blocked else 'not in the catalogue'}.")
    tree, matched = Folder(), request.args.get("file")
    for at, file in enumerate(row["files"]):
        if at < _MAX_FILES_SHOWN or file["path"] == matched:
            tree.add(file["path"], file["size"], file["path"] == matched)
    shown = min(len(row["files"]), _MAX_FILES_SHOWN)
    return render_template("torrent.html", torrent=with_magnet(row), tree=tree, shown=shown)


def _feed(options: dict[str, str]) -> str:
    asked = {"t": "search", "q": request.args.get("q", "")} | options | {"order": ""}
    query = urlencode({name: value for name, value in asked.items() if value})
    return f"{request.script_root}{torznab.PATH}?{query}"
