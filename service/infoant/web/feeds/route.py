"""What the routes share: who gets in, how parameters are read, and which error has which status."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus

from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from infoant.api.access import CHALLENGE, Access
from infoant.api.search import Results, Search
from infoant.catalogue.catalogue import Catalogue
from infoant.core import events
from infoant.core.errors import BadParameter, InfoantError

OpenCatalogue = Callable[[], Catalogue | None]  # None until something has been stored

_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}


def plain_name(name: str) -> str:
    """`min_size`, `min-size` and `minSize` are one parameter."""
    return re.sub("[_-]", "", name.lower())


@dataclass(frozen=True)
class FeedRequest:
    path: str
    url: str  # as the caller reaches it, without the parameters
    parameters: dict[str, str]  # by plain name, and only those with a value
    catalogue: OpenCatalogue

    def text(self, name: str) -> str:
        return self.parameters.get(plain_name(name), "")

    def number(self, name: str) -> int | None:
        if (text := self.text(name)) and not re.fullmatch(r"-?\d{1,18}", text):
            raise BadParameter(name, "is not a whole number")
        return int(text) if text else None

    def run(self, search: Search) -> Results:
        catalogue = self.catalogue()
        return search.run_whole(catalogue) if catalogue else Results([], False, 1)


@dataclass(frozen=True)
class Route:
    access: Access
    catalogue: OpenCatalogue
    answer: Callable[[FeedRequest], Response]
    error: Callable[[int, str], Response]  # from an HTTP status and a cause

    def __call__(self, request: Request) -> Response:
        response = self._admit_and_answer(request)
        response.headers.update(_HEADERS)
        return response

    def _admit_and_answer(self, request: Request) -> Response:
        given = ((plain_name(name), values) for name, values in request.args.lists())
        parameters = {name: text for name, values in given if (text := ",".join(values).strip())}
        caller = self.access.identify_reader(request, parameters.pop("apikey", ""))
        if caller.refusal and not caller.challenge:
            events.auth_failed(ip=caller.address, cause=caller.refusal)
        if caller.challenge or caller.wrong_token:
            response = self.error(HTTPStatus.UNAUTHORIZED, "send an apikey, or a name and token")
            response.headers.update(CHALLENGE)
            return response
        if caller.refusal:
            return self.error(HTTPStatus.FORBIDDEN, f"refused: {caller.refusal}")
        try:
            if request.method not in ("GET", "HEAD"):
                raise MethodNotAllowed(description="only GET is served here")
            url = self.access.public_url(request)
            return self.answer(
                FeedRequest(request.path.rstrip("/"), url, parameters, self.catalogue)
            )
        except HTTPException as error:
            return self.error(error.code or HTTPStatus.BAD_REQUEST, error.description or "")
        except BadParameter as error:
            name = "q" if error.name == "query" else error.name
            return self.error(HTTPStatus.BAD_REQUEST, f"{name} {error.problem}")
        except InfoantError as error:
            return self.error(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        except Exception as error:
            cause = events.unexpected(error, "reading the catalogue")
            return self.error(HTTPStatus.INTERNAL_SERVER_ERROR, cause)
