"""Helpers for forms: field names in errors, CSRF tokens, and ids that detect a repeated form."""

import hashlib
import hmac
import secrets
from collections.abc import Mapping

from flask import abort, g, request
from werkzeug import Response

from infoant.api.search_request import SearchRequest
from infoant.core.request_model import Naming, RequestModel

Reply = Response | tuple[str, int]  # a redirect, or the form again with a status


def captions_of(model: type[RequestModel], own: Mapping[str, str] | None = None) -> Naming:
    """Returns the naming by which errors refer to a form's fields: their captions, in quotes.

    `own` has the captions that this form shows in place of the model's.
    """
    captions = {name: each.caption or name for name, each in model.parameters().items()}
    captions.update(own or {})
    return lambda field: f"“{captions[field]}”"


def filters_in_words(values: Mapping[str, str], own: Mapping[str, str] | None = None) -> list[str]:
    """Returns each of a search's options that has a value, such as "At least: 700 MB"."""
    caption_of = captions_of(SearchRequest, own)
    given = {name: value.strip() for name, value in values.items()}
    return [f"{caption_of(name).strip('“”')}: {given[name]}" for name in given if given[name]]


def check_token() -> None:
    """Aborts with 403 unless the form has this visitor's CSRF token."""
    if not hmac.compare_digest(request.form.get("token", "").encode(), g.form_token.encode()):
        abort(403, "This form is not from this console, or is out of date. Reload its page.")


def new_form_id() -> str:
    return secrets.token_hex(8)


def request_id(*contents: str) -> str:
    """Returns an id that repeats only if the same form is sent again with the same contents."""
    text = "\n".join([request.form.get("form_id") or new_form_id(), *contents])
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
