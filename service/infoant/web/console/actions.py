"""Makes a form act once, and report the same result however often it is sent."""

import time
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, ParamSpec

from flask import abort, flash, g, redirect, request

from infoant.core.timers import timers
from infoant.web.console.context import context
from infoant.web.console.forms import Reply, request_id

P = ParamSpec("P")

_LOOK_AGAIN_SECONDS = 0.05


class Done(NamedTuple):
    """What an action did. Its text is in the past tense, so that it stays true for a repeat."""

    location: str  # the page to show next
    text: str
    tone: str = "good"
    infohash: str = ""  # of the one torrent that it has blocked or let back in
    lifted: Any = None  # the blocks that it has lifted, as JSON, for undoing that


def notify(text: str, tone: str, **details: object) -> None:
    """Adds a notice to the next page. `details` go to the template along with the text."""
    flash({"text": text, "tone": tone, **details})  # type: ignore[arg-type]


def acts_once(action: Callable[P, Done | Reply]) -> Callable[P, Reply]:
    """Decorates a view, so that a form which is sent again gets the first one's result.

    A view that returns no `Done`, as for a preview or a refusal, has not acted and may run again.
    """

    @wraps(action)
    def view(*args: P.args, **kwargs: P.kwargs) -> Reply:
        forms = context().sent_forms
        form_id = forms.id_of([request_id(), g.master, request.path, sorted(request.form.items())])
        give_up_at = time.monotonic() + timers.repeated_form
        while not forms.claim(form_id):
            first = forms.get(form_id)
            if first and first.result:
                return _report(Done(**first.result), form_id, first.sent_at)
            if time.monotonic() > give_up_at:
                abort(409, "This form was sent before, and that has not ended yet. Reload later.")
            time.sleep(_LOOK_AGAIN_SECONDS)
        result = None
        try:
            result = action(*args, **kwargs)
        finally:
            if isinstance(result, Done):
                forms.finish(form_id, result._asdict())
            else:
                forms.release(form_id)
        return _report(result, form_id) if isinstance(result, Done) else result

    return view


def result_of(form_id: str) -> Done | None:
    """Returns what an earlier form did, unless that has been forgotten."""
    sent = context().sent_forms.get(form_id)
    return Done(**sent.result) if sent and sent.result else None


def _report(done: Done, form_id: str, first_sent_at: float | None = None) -> Reply:
    undo = form_id if done.lifted else None
    notify(done.text, done.tone, infohash=done.infohash, undo=undo, first_sent_at=first_sent_at)
    return redirect(done.location, 303)
