"""Reads one fetched document of a crawl: its links, its records, and whether it has a fault."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from infoant.core import events
from infoant.core.masking.records import RecordMask
from infoant.net.fetcher import Document
from infoant.profiles.extraction import Mismatch
from infoant.profiles.loading import Profiles
from infoant.profiles.page import Page
from infoant.profiles.profile import Profile
from infoant.sites import faults
from infoant.sites.anchors import Anchors
from infoant.sites.items import PagePayload, Role
from infoant.sites.links import Link
from infoant.sites.page_links import PageLinks
from infoant.sites.records.extracting import read_records
from infoant.sites.records.keys import are_alike
from infoant.sites.records.pages import PageRecords
from infoant.sites.results import refresh_target
from infoant.sites.sitemaps import read_address_list, read_sitemap
from infoant.sites.sniffing import Content, without_preamble
from infoant.sites.states import PageKind, PageState


@dataclass(slots=True)
class ReadPage:
    """What a document has given."""

    kind: PageKind
    links: PageLinks
    heading: str = ""  # a digest
    error_words: Sequence[str] = ()  # of a list or a start page
    fault: str = ""  # Why the document is not what it should be. Its links are still followed.
    removal: str = ""  # How it shows that its records are gone.
    records: PageRecords | None = None
    mismatches: Sequence[Mismatch] = ()  # one for each record that failed
    unreadable: Sequence[Mismatch] = ()  # one for each optional field whose text gave no value


@dataclass(frozen=True)
class PageReader:
    """Reads the document at one address."""

    here: Link
    payload: PagePayload
    old: PageState | None  # None in a full crawl, which compares nothing with earlier ones
    has_records: bool  # live ones, from an earlier crawl
    profile: Profile | None
    profiles: Profiles
    mask: RecordMask

    def read(self, document: Document, content: Content) -> ReadPage:
        events.match_started(url=self.here.url)
        body = without_preamble(document.body)
        if content in (Content.SITEMAP, Content.ADDRESSES):
            is_xml = content is Content.SITEMAP
            links = read_sitemap(body) if is_xml else read_address_list(body)
            fault = (is_xml and faults.cut_short(body)) or faults.empty_sitemap(links, self.old)
            return ReadPage(PageKind.SITEMAP, links, fault=fault)
        page = Page(self.here.url, document.content_type, body, document.language)
        anchors = Anchors(page)
        links = anchors.page_links()
        if content is Content.FEED:
            read = ReadPage(PageKind.FEED, links, fault=faults.cut_short(body))
        else:
            read = ReadPage(faults.kind_of(page), links, faults.Headings.of(page).digest)
            removed_by = self.profile and self.profiles.saying_gone(page, self.here.url)
            if removed_by:
                read.removal = f"the page matches gone in the profile {removed_by.name}"
                return read
            read.fault = self._fault_of(page, body, links)
        if self.profile and not read.fault:
            canonical = anchors.canonical or document.canonical
            self._add_records(read, self.profile, page, canonical)
        is_list = read.records and read.records.is_list
        if content is Content.PAGE and not read.fault and (is_list or self.payload.is_start):
            self._look_for_error_words(read, page)
        has_content = read.fault or read.mismatches or read.records
        if self.payload.is_start and content is Content.PAGE and not has_content:
            read.fault = faults.dead_end(page, self.here, links, self.old)
        return read

    def _look_for_error_words(self, read: ReadPage, page: Page) -> None:
        """Fails a list or a start page that has less than before, if it newly tells of an error."""
        read.error_words = faults.error_words(page)
        old = self.old
        if not old:
            return
        if read.records and read.records.is_list:
            rows = len(read.records.fields)
            has_less = not rows or rows < old.records
            has_lost_all_rows = self.has_records and not rows
        else:
            has_less = len(read.links.pages) < len(old.page_links.pages)
            has_lost_all_rows = False
        if has_less:
            read.fault = faults.new_error(
                read.error_words, old, has_lost_all_rows=has_lost_all_rows
            )
        if read.fault:
            read.records = None

    def _fault_of(self, page: Page, body: bytes, links: PageLinks) -> str:
        """Returns the fault of a document that is neither a feed nor a sitemap, or ""."""
        if refresh_target(links, self.here):
            return ""
        if self.payload.role == Role.SITEMAP:
            return f"the answer is {faults.described(page)}, and no sitemap"
        fault = self.payload.is_start and faults.start_fault(page, body, self.here, self.old)
        # A record's own rules name the fields that an error page would have changed.
        is_record = self.profile and faults.Headings.of(page).error
        return fault or ("" if is_record else faults.page_fault(page, self.old))

    def _add_records(self, read: ReadPage, profile: Profile, page: Page, canonical: str) -> None:
        """Adds the page's records. One that gives none and has a meta refresh only redirects."""
        moves_on = refresh_target(read.links, self.here)
        try:
            records, read.mismatches, read.unreadable = read_records(
                profile, page, self.here, canonical, read.links, self.mask
            )
        except Mismatch as mismatch:
            read.mismatches = [] if moves_on else [mismatch]
            return
        if not records.fields:
            cause = "" if moves_on else faults.empty_list(page, self.old, has_rows=self.has_records)
            read.mismatches = [Mismatch("each", cause)] if cause else []
            if moves_on or cause:
                return
        fields = {} if records.is_list else json.loads(records.fields.get("", "{}"))
        read.records = records._replace(looks_like_error=faults.looks_like_error(page, fields))
        if records.canonical and not are_alike(records.canonical, records.url):
            # The canonical page's own values come first, so it is read even if nothing links it.
            read.links = read.links._replace(pages=[*read.links.pages, canonical])
        events.match_succeeded(url=self.here.url, profile=records.profile)
