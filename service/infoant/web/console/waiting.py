"""Says what an unfinished job waits for."""

from infoant.core.text import counted
from infoant.jobs.ledger.job_filters import JobState
from infoant.jobs.ledger.reports import JobReport
from infoant.torrents import crawl
from infoant.web.console.context import context


def causes_of_waiting(job: JobReport) -> list[str]:
    """Returns a sentence for each known fault that holds the job up."""
    if job.finished_at:
        return []
    causes = []
    registry = context().registry
    sources = context().sources
    if registry and all(node.is_silent for node in registry.nodes()):
        causes.append("No crawl node is running. Start one with infoant worker.")
    outage = sources.outage_of(job.database)
    if outage:
        causes.append(f"Its database cannot be used: {outage}")
    if job.lane == crawl.LANE:
        failing = (each for each in sources.reports() if each.is_failing)
        causes += [f"{each.name} is failing: {each.fault}" for each in failing]
    return causes


def usual_wait(job: JobReport) -> str:
    """Returns what the job waits for when no fault is known."""
    if job.state == JobState.QUEUED:
        return "It waits for its turn among the unfinished jobs."
    what = "the sources" if job.lane == crawl.LANE else "its hosts"
    return f"It waits for {what} to answer for {counted(job.progress.open, 'item')}."
