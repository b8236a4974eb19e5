"""How outcomes are stored in a chunk, and which status each gives a job."""

from collections.abc import Mapping

from infoant.jobs.work import Outcome, Result

# These letters are stored, so they never change.
OPEN = "."
MOVED = ">"  # replaced by another item, as after a redirect
REFUSED = "r"  # a database_error that is permanent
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
OUTCOME_OF_LETTER[REFUSED] = Outcome.DATABASE_ERROR

# In order of precedence: the first that occurs gives the job its status.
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
FAULTS = [each for each in FAILURES if each != Outcome.CANCELLED]
RETRYABLE = (Outcome.NETWORK_ERROR, Outcome.TIMEOUT, Outcome.DATABASE_ERROR, Outcome.CANCELLED)


def letter_of(result: Result) -> str:
    if not result.outcome:
        return MOVED
    is_refused = result.permanent and result.outcome == Outcome.DATABASE_ERROR
    return REFUSED if is_refused else LETTERS[result.outcome]


def status_of(counts: Mapping[str, int]) -> int:
    return next((status for outcome, status in FAILURES.items() if counts.get(outcome)), 0)
