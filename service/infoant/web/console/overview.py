"""The first page: throughput, the latest jobs, sources, and what the catalogue holds."""

import threading
import time
from collections import Counter
from typing import NamedTuple

from flask import Blueprint, current_app, render_template, request
from flask.blueprints import BlueprintSetupState

from infoant.catalogue.reads import count_kinds
from infoant.errors import DatabaseFault
from infoant.jobs.history import NODE, SOURCE, STEP_SECONDS
from infoant.jobs.roster import NodeReport
from infoant.web.console.parts import parts, visible_master
from infoant.web.console.plot import PERIODS, Plot

pages = Blueprint("overview", __name__)

_LATEST_JOBS = 5
_REST_FACTOR = 20  # counting reads the whole catalogue, so it gets a twentieth of the time


class _Count(NamedTuple):
    kinds: dict[str, Counter[str]]
    problem: str = ""


class _Census:
    def __init__(self) -> None:
        self._counting = threading.Lock()
        self._latest = _Count({}, "still counting")
        self._due = 0.0

    def latest(self) -> _Count:
        if time.monotonic() >= self._due and self._counting.acquire(blocking=False):
            try:
                began = time.monotonic()
                self._latest = self._count()
                self._due = began + min((time.monotonic() - began) * _REST_FACTOR, 120)
            finally:
                self._counting.release()
        return self._latest

    def _count(self) -> _Count:
        try:
            catalogue = parts().catalogue()
            return _Count(catalogue.read(count_kinds) if catalogue else {})
        except DatabaseFault as error:
            return _Count({}, str(error))


@pages.record_once
def _begin(state: BlueprintSetupState) -> None:
    state.app.extensions["census"] = _Census()


@pages.get("/")
def show() -> str:
    history, reports = parts().history, parts().desk.reports
    period = PERIODS.get(request.args.get("period", ""), PERIODS["10m"])
    return render_template(
        "overview.html",
        now=reports.figures()["now"],
        periods=PERIODS,
        plot=Plot.of(history, period),
        jobs=reports.jobs(master=visible_master(), limit=_LATEST_JOBS),
        sources=history.sources(parts().sources),
        answers=history.totals(SOURCE, period.start),
        census=current_app.extensions["census"].latest(),
        nodes=_nodes(),
        broker_is_up=parts().broker_is_up(),
    )


def _nodes() -> list[tuple[NodeReport, float, int]] | None:
    """In a cluster: each with its rate in the last minute, and its items in the last hour."""
    if not (roster := parts().roster):
        return None
    start = (int(now := time.time()) - 60) // STEP_SECONDS * STEP_SECONDS
    minute, hour = (parts().history.totals(NODE, since) for since in (start, int(now) - 3600))
    return [
        (each, minute[each.name].total() / (now - start), hour[each.name].total())
        for each in roster.nodes()
    ]
