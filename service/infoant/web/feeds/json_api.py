"""`/api/v1`: what `infoant search --json` and `infoant show --json` print."""

from functools import partial

from werkzeug import Response
from werkzeug.exceptions import NotFound

from infoant.api.search import FILTERS, Search, with_magnet
from infoant.core.errors import BadParameter
from infoant.core.text import json_document, shorten
from infoant.torrents.infohash import parse_infohash
from infoant.torrents.storage.reads import read_torrent
from infoant.web.feeds.route import FeedRequest, plain_name

_OPTIONS = (*FILTERS, "order")
_PARAMETERS = ("q", *_OPTIONS, "offset", "limit")


def search(asked: FeedRequest) -> Response:
    # A misspelt filter would let everything through. "_" is what scripts add to avoid caches.
    if unknown := asked.parameters.keys() - {"", *map(plain_name, _PARAMETERS)}:
        raise BadParameter(shorten(min(unknown), 40), f"is not one of {', '.join(_PARAMETERS)}")
    options = {name: asked.text(name) for name in _OPTIONS}
    offset, limit = asked.number("offset"), asked.number("limit")
    results = asked.run(Search.read(asked.text("q"), offset=offset, limit=limit, **options))
    response = _json(results.torrents)
    response.headers["X-Total-Count"] = str(results.total)
    return response


def torrent(asked: FeedRequest) -> Response:
    if not (infohash := parse_infohash(asked.path.rpartition("/")[2].strip())):
        raise BadParameter("the hash", "is not 40 or 64 hex digits, or base32")
    catalogue = asked.catalogue()
    if not (row := catalogue and catalogue.read(partial(read_torrent, infohash=infohash))):
        raise NotFound(f"{infohash} is not in the catalogue")
    return _json(with_magnet(row))


def error(status: int, cause: str) -> Response:
    return _json({"error": cause}, status)


def _json(value: object, status: int = 200) -> Response:
    return Response(json_document(value), status, mimetype="application/json")
