"""How outcomes are stored in a chunk, and which status each gives a job."""

from collections.abc import Mapping

from infoant.work import Outcome

# These letters are stored, so they never change.
OPEN = "."
MOVED = ">"  # replaced by another item, as after a redirect
LETTERS = {
    Outcome.STORED: "s",
    Outcome.KNOWN: "k",
    Outcome.SKIPPED: "x",
    Outcome.NOT_FOUND: "f",
    Outcome.NETWORK_ERROR: "n",
    Outcome.TIMEOUT: "t",
    Outcome.INVALID: "i",
    Outcome.PARSE_ERROR: "p",
    Outcome.CRASHED: "!",
    Outcome.DATABASE_ERROR: "d",
    Outcome.CANCELLED: "c",
}
OUTCOME_OF_LETTER = {letter: outcome for outcome, letter in LETTERS.items()}

# In order of precedence: the first that occurs gives the job its status and its message.
FAILURES = {
    Outcome.CANCELLED: -4,
    Outcome.DATABASE_ERROR: -3,
    Outcome.TIMEOUT: -1,
    Outcome.NETWORK_ERROR: -1,
    Outcome.NOT_FOUND: -1,
    Outcome.CRASHED: -2,
    Outcome.PARSE_ERROR: -2,
    Outcome.INVALID: -2,
}
RETRYABLE = (Outcome.NETWORK_ERROR, Outcome.TIMEOUT, Outcome.DATABASE_ERROR, Outcome.CANCELLED)


def status_of(counts: Mapping[str, int]) -> int:
    return next((status for outcome, status in FAILURES.items() if counts.get(outcome)), 0)
