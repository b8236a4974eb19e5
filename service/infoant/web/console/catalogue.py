"""Search, a torrent's page, and blocking."""

from dataclasses import dataclass, field
from typing import Any

from flask import Blueprint, abort, redirect, render_template, request, url_for
from werkzeug import Response

from infoant.catalogue.catalogue import Catalogue
from infoant.catalogue.reads import read_torrent
from infoant.catalogue.records import KINDS
from infoant.errors import BadParameter, DatabaseFault
from infoant.rules import CATEGORIES, LANGUAGES
from infoant.search.query import Order
from infoant.search.records import RecordSearch
from infoant.search.request import FILTERS, PAGE_SIZE, Search, with_magnet
from infoant.torrents.blocking import Blocking
from infoant.torrents.infohash import parse_infohash
from infoant.web.console.context import context
from infoant.web.console.paging import Paging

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
    files: list[tuple[str, int]] = field(default_factory=list)

    def add(self, path: str, size: int, depth: int = 0) -> None:
        self.size += size
        name, _, rest = path.partition("/")
        if rest and depth < _MAX_DEPTH:
            self.folders.setdefault(name, Folder()).add(rest, size, depth + 1)
        else:
            self.files.append((path, size))


@pages.get("/search")
def search() -> tuple[str, int]:
    in_pages = request.args.get("in") == "pages"
    options = {
        name: request.args.get(name, "") for name in (_PAGE_OPTIONS if in_pages else _OPTIONS)
    }
    paging, results, problem, status = Paging.asked(PAGE_SIZE), None, "", 200
    try:
        search = Search.read(request.args.get("q", ""), offset=paging.offset, limit=None, **options)
        chosen = RecordSearch(search) if in_pages else search
        results = chosen.run(catalogue) if (catalogue := context().catalogue()) else None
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
    row, tree = with_magnet(_torrent(given)[1]), Folder()
    for file in row["files"][:_MAX_FILES_SHOWN]:
        tree.add(file["path"], file["size"])
    shown = min(len(row["files"]), _MAX_FILES_SHOWN)
    return render_template("torrent.html", torrent=row, tree=tree, shown=shown)


@pages.post("/torrents/<given>/block")
def block(given: str) -> Response:
    catalogue, row = _torrent(given)
    blocking = Blocking(catalogue, [row["infohash"]], [])
    blocking.look()
    blocking.enforce(context().archive)
    return redirect(url_for("catalogue.search", done="blocked"), 303)


def _torrent(given: str) -> tuple[Catalogue, dict[str, Any]]:
    infohash, catalogue = parse_infohash(given), context().catalogue()
    row = catalogue.read(lambda db: read_torrent(db, infohash)) if infohash and catalogue else None
    if not (catalogue and row):
        abort(404, "That torrent is not in the catalogue.")
    return catalogue, row
