"""The routes under `/api/v1`, for what `search` and `show` print as JSON, and for torrent files."""

import io
import re
from functools import partial

from flask import g, send_file
from werkzeug import Response
from werkzeug.exceptions import NotFound

from infoant.api.search import Search, with_magnet
from infoant.api.search_request import SearchRequest
from infoant.api.torrent_files import read_file
from infoant.core.errors import BadParameter
from infoant.core.text import json_document, shorten
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.storage.reads import read_torrent
from infoant.web.feeds.common import (
    ALL_METHODS,
    archive,
    feed_blueprint,
    open_catalogue,
    parameter,
    plain_name,
    query_name,
    run_search,
)

routes = feed_blueprint("json_api", lambda status, cause: _json({"error": cause}, status))

FILE_PATH = "/api/v1/torrents/{}.torrent"

_NAMES = {field: query_name(field) for field in SearchRequest.model_fields}


@routes.route("/api/v1/search", methods=ALL_METHODS, strict_slashes=False)
def search() -> Response:
    """Returns the torrents that match, with their number in the header X-Total-Count."""
    # A misspelt filter would let everything through, so it is refused. The name "_", whose plain
    # form is empty, is allowed because scripts add it to avoid caches.
    unknown = g.parameters.keys() - {"", *map(plain_name, _NAMES.values())}
    if unknown:
        raise BadParameter(shorten(min(unknown), 40), f"is not one of {', '.join(_NAMES.values())}")
    values = {field: parameter(name) for field, name in _NAMES.items()}
    results = run_search(Search.of(SearchRequest.read(values, query_name)))
    response = _json(results.torrents)
    response.headers["X-Total-Count"] = str(results.total)
    return response


@routes.route(FILE_PATH.format("<given>"), methods=ALL_METHODS)
def file(given: str) -> Response:
    """Returns a torrent's file from the archive."""
    infohash = _infohash(given)
    kept = archive()
    if not kept:
        raise NotFound("no files are kept, since INFOANT_ARCHIVE_DIR is not set")
    catalogue = open_catalogue()
    found = read_file(catalogue, kept, infohash) if catalogue else None
    if not found:
        raise NotFound(f"there is no file for {infohash}")
    name, content = found
    # A client may save it under this name, so only characters that are safe everywhere are kept.
    safe_name = re.sub(r"[^\w .()\[\]-]", "_", name)[:150].strip(". ") or infohash
    return send_file(
        io.BytesIO(content),
        "application/x-bittorrent",
        as_attachment=True,
        download_name=f"{safe_name}.torrent",
    )


@routes.route("/api/v1/torrents/<given>", methods=ALL_METHODS, strict_slashes=False)
def torrent(given: str) -> Response:
    """Returns one torrent with its files."""
    infohash = _infohash(given)
    catalogue = open_catalogue()
    row = catalogue.read(partial(read_torrent, infohash=infohash)) if catalogue else None
    if not (catalogue and row):
        raise NotFound(f"{infohash} is not in the catalogue")
    return _json(with_magnet(row, catalogue))


def _infohash(given: str) -> str:
    infohash = parse_infohash(given.strip())
    if not infohash:
        raise BadParameter("the hash", "is not 40 or 64 hex digits, or base32")
    return infohash


def _json(value: object, status: int = 200) -> Response:
    return Response(json_document(value), status, mimetype="application/json")
