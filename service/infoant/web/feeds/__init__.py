"""The routes by which other programs read the catalogue: Torznab, and JSON."""

from infoant.api.access import Access
from infoant.web.feeds import json_api, torznab
from infoant.web.feeds.route import OpenCatalogue, Route
from infoant.web.router import Handler


def catalogue_routes(access: Access, catalogue: OpenCatalogue) -> dict[str, Handler]:
    return {
        torznab.PATH: Route(access, catalogue, torznab.answer, torznab.error),
        "/api/v1/search": Route(access, catalogue, json_api.search, json_api.error),
        "/api/v1/torrents/*": Route(access, catalogue, json_api.torrent, json_api.error),
    }
