"""What makes a form safe: against other sites, and against being sent twice."""

import hashlib
import hmac
import secrets

from flask import abort, g, request


def check_token() -> None:
    if not hmac.compare_digest(request.form.get("token", "").encode(), g.form_token.encode()):
        abort(403, "This form is not from this console, or is out of date. Reload its page.")


def new_form_id() -> str:
    return secrets.token_hex(8)


def request_id(*contents: str) -> str:
    """The same whenever one showing of a form is sent with these contents."""
    text = "\n".join([request.form.get("form_id") or new_form_id(), *contents])
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
