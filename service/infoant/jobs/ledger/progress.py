"""A job's progress: the counts of its outcomes, and the status and message that they give."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from infoant.core.text import counted
from infoant.jobs.ledger.outcomes import FAILURES, FAULTS, REFUSED, RETRYABLE, letter_of, status_of
from infoant.jobs.work import Cap, Count, Outcome, Result, Standing

SMALL_JOB_ITEMS = 1000
_REASONS_COUNTED = 5  # for each outcome
_SKIP_CAUSES_COUNTED = 40
RECORD_COUNTS = (Count.RECORDS, Count.NEW, Count.CHANGED, Count.GONE, Count.FAILED)
MOST_LEFT_OUT = 100_000  # Beyond this many links, a crawl stops counting those that it leaves out.
# What leaves links out of a crawl, as the message names it.
LINKS_LEFT_OUT = {
    Count.BEYOND_DEPTH: "The depth limit",
    Count.BEYOND_CAP: "The cap",
    Count.FORBIDDEN: "robots.txt",
    Count.FILES: "An ending such as .jpg or .pdf",
}


@dataclass
class Progress:
    """The counts of one job's outcomes.

    Pages are counted apart from other items. A start page's outcome affects the status. In a strict
    crawl, so does any page that leaves the crawl incomplete, which a broken link does not.
    """

    total: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    pages_total: int = 0
    pages: Counter[str] = field(default_factory=Counter)
    verdicts: Counter[str] = field(default_factory=Counter)  # outcomes of decisive pages
    causes: dict[str, str] = field(default_factory=dict)  # the first reason for each outcome
    reasons: dict[str, dict[str, int]] = field(default_factory=dict)  # the commonest, roughly
    has_pages: bool = False
    caps_met: list[str] = field(default_factory=list)
    refused: int = 0  # of the database errors, those that are permanent
    others: Counter[str] = field(default_factory=Counter)  # by Count
    is_strict: bool = False
    flaws: int = 0  # pages, and ceilings, that have left the crawl incomplete
    closing_steps: int = 0  # that it has begun
    skips: dict[str, int] = field(default_factory=dict)  # the skipped items, by cause

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Progress":
        counters: dict[str, Any] = {
            name: Counter(saved.get(name)) for name in ("counts", "pages", "verdicts", "others")
        }
        return cls(**saved | counters)

    def to_json(self) -> dict[str, Any]:
        return vars(self)

    @property
    def open(self) -> int:
        return self.total - self.counts.total() + self.pages_total - self.pages.total()

    @property
    def status(self) -> int:
        return status_of(self.counts + self.verdicts)

    @property
    def is_whole(self) -> bool:
        """Whether a crawl has read all that it should, so far."""
        return not (self.flaws or self.others[Count.FAILED] or status_of(self.verdicts))

    @property
    def is_uneventful(self) -> bool:
        """Whether a crawl was whole, and has found only what was known."""
        has_news = self.counts[Outcome.STORED] or self.failed
        changes = sum(self.others[each] for each in (Count.NEW, Count.CHANGED, Count.GONE))
        return self.is_whole and not (has_news or changes)

    @property
    def standing(self) -> Standing | None:
        """How a crawl stands, if all its pages have an outcome."""
        if not self.has_pages or self.pages.total() < self.pages_total:
            return None
        is_away = bool(self.pages[Outcome.NETWORK_ERROR]) and not self.pages[Outcome.STORED]
        return Standing(self.closing_steps, self.is_whole, is_away, dict(self.others))

    @property
    def failed(self) -> int:
        return sum(self.counts[outcome] for outcome in FAILURES)

    @property
    def retryable(self) -> int:
        return sum(self.counts[outcome] for outcome in RETRYABLE) - self.refused

    @property
    def pages_failed(self) -> int:
        return sum(self.pages[outcome] for outcome in FAILURES)

    @property
    def commonest_failure(self) -> tuple[Outcome, str] | None:
        """The outcome of most failures, and its commonest reason."""
        deciding = self.counts + self.verdicts
        if not deciding[outcome := max(FAULTS, key=deciding.__getitem__)]:
            return None
        reasons = self.reasons.get(outcome, {})
        return outcome, max(reasons, key=reasons.__getitem__, default="")

    @property
    def message(self) -> str:
        failure = self.commonest_failure
        # The summary itself begins with the cause of the records that have failed.
        if not failure or failure[1] == self.causes.get(Count.FAILED):
            return self.summary
        return f"Commonest failure, {failure[0]}: {failure[1]}. {self.summary}"

    @property
    def summary(self) -> str:
        """The counts in words, with whatever else explains the status."""
        parts = [f"{self.counts[each]:,} {each}" for each in Outcome if self.counts[each]]
        left = self.total - self.counts.total()
        if left:
            parts.append(f"{left:,} to go")
        sentences = [f"{counted(self.total, 'item')}: {', '.join(parts)}" if parts else "No items"]
        if self.skips:
            commonest_first = Counter(self.skips).most_common()
            causes = "; ".join(f"{count:,} {cause}" for cause, count in commonest_first)
            sentences.append(f"Skipped: {causes}")
        if self.has_pages:
            if not parts and Count.RECORDS in self.others:  # it was after records, not torrents
                sentences = []
            read = counted(self.pages[Outcome.STORED], "page")
            sentences.append(f"{read} read, {self.pages_failed:,} failed")
            sentences += self._about_the_crawl()
        failed = self.others[Count.FAILED]
        if failed:
            cause = self.causes.get(Count.FAILED, "")
            sentences.insert(0, f"{counted(failed, 'record')} did not match the profile ({cause})")
        unread = self.others[Count.FIELDS_UNREAD]
        if unread:
            fields = counted(unread, "optional field")
            places = counted(self.others[Count.WITH_UNREAD], "page" if self.has_pages else "video")
            first = self.causes.get(Count.FIELDS_UNREAD, "")
            sentences.append(f"{fields} could not be read, in {places} (first: {first})")
        sentences += [f"The cap of {cap} was met" for cap in self.caps_met]
        deciding = self.counts + self.verdicts
        worst = next((outcome for outcome in FAILURES if deciding[outcome]), None)
        if worst:
            if worst == Outcome.CANCELLED:
                sentences.append(f"It was {self.causes.get(worst) or worst}")
            elif worst not in (self.commonest_failure or ()):  # since it decides the status
                sentences.append(f"First {worst}: {self.causes.get(worst, '')}")
        elif self.verdicts[Outcome.SKIPPED]:
            sentences.append(f"Skipped: {self.causes.get(Outcome.SKIPPED, '')}")
        return ". ".join(sentences)

    def _about_the_crawl(self) -> Iterator[str]:
        """The sentences about a site crawl's records, and about what it left out."""
        others = self.others
        if Count.RECORDS in others:
            new, changed, gone = (others[each] for each in (Count.NEW, Count.CHANGED, Count.GONE))
            records = counted(others[Count.RECORDS], "record")
            yield f"{records}: {new:,} new, {changed:,} changed; {gone:,} gone"
        links = others[Count.NOT_ALLOWED]
        if links and not others[Count.FOLLOWED]:
            yield f"It stopped at its start pages: allow matches no link there ({links:,} left out)"
        addresses = others[Count.OFF_SITE]
        if addresses:
            yield f"Sitemaps list {counted(addresses, 'page')} on other hosts, which were left out"
        sites = others[Count.NO_SITEMAP]
        if sites:
            yield f"robots.txt names no sitemap on {counted(sites, 'site')}"
        over = "over " if sum(others[each] for each in LINKS_LEFT_OUT) >= MOST_LEFT_OUT else ""
        for count, cause in LINKS_LEFT_OUT.items():
            if others[count]:
                yield f"{cause} left out {over}{counted(others[count], 'link')}"
        if others[Count.EMPTY_LISTS]:
            yield f"{counted(others[Count.EMPTY_LISTS], 'list page')} had no rows"
        if others[Count.NOT_ASKED]:
            yield (
                f"{counted(others[Count.NOT_ASKED], 'page')} with live records could not be asked "
                "for, because of allow, deny or a key in the address"
            )

    def add(self, items: int, *, pages: bool) -> None:
        if pages:
            self.pages_total += items
            self.has_pages = True
        else:
            self.total += items

    def count(self, result: Result, *, page: bool) -> None:
        """Adds one result. `page` says whether its item is a page."""
        if result.counts:
            self.others.update(result.counts)
            for count in (Count.FAILED, Count.FIELDS_UNREAD):
                if result.counts.get(count):
                    self.causes.setdefault(count, result.reason)
        if result.outcome is None:  # the items that replace it are counted instead
            self.add(-1, pages=page)
            return
        (self.pages if page else self.counts)[result.outcome] += 1
        if result.outcome == Outcome.SKIPPED and not page:
            self._count_skip(result.cause or result.reason)
        self.refused += result.permanent and not page and letter_of(result) == REFUSED
        is_broken_link = result.outcome == Outcome.NOT_FOUND and not result.is_needed
        is_flaw = page and result.outcome in FAILURES and not is_broken_link
        self.flaws += is_flaw
        decisive = result.item.decisive or (is_flaw and self.is_strict)
        if page and decisive:
            self.verdicts[result.outcome] += 1
        if result.reason and (decisive or not page):
            self.causes.setdefault(result.outcome, result.reason)
            if result.outcome in FAULTS:
                self._count_reason(result.outcome, result.reason, 1)

    def meet_cap(self, cap: Cap, *, is_ceiling: bool) -> None:
        """Notes that a cap has left an item out. Unlike a user's own cap, the ceiling is a flaw."""
        in_words = f"{cap.most:,} {cap.noun}"
        if in_words in self.caps_met:
            return
        self.caps_met.append(in_words)
        self.flaws += is_ceiling
        if is_ceiling and self.is_strict:
            reason = f"a crawl takes {in_words} at most; narrow it with allow, deny or a limit"
            self.verdicts[Outcome.INVALID] += 1
            self.causes.setdefault(Outcome.INVALID, reason)
            self._count_reason(Outcome.INVALID, reason, 1)

    def _count_skip(self, cause: str) -> None:
        if not cause or (cause not in self.skips and len(self.skips) >= _SKIP_CAUSES_COUNTED):
            cause = "for other causes"
        self.skips[cause] = self.skips.get(cause, 0) + 1

    def _count_reason(self, outcome: Outcome, reason: str, times: int) -> None:
        """Counts a reason among the few that are kept.

        A new reason takes over the rarest one's count, so that a common one is never lost.
        """
        reasons = self.reasons.setdefault(outcome, {})
        if reason not in reasons and len(reasons) >= _REASONS_COUNTED:
            reasons[reason] = reasons.pop(min(reasons, key=reasons.__getitem__))
        reasons[reason] = reasons.get(reason, 0) + times

    def cut(self, outcome: Outcome, reason: str) -> None:
        """Gives `outcome` to every item and page that has none yet."""
        self._count_reason(outcome, reason, self.open)
        self.counts[outcome] += self.total - self.counts.total()
        self.pages[outcome] += self.pages_total - self.pages.total()
        self.verdicts[outcome] += 1
        self.causes[outcome] = reason
