"""What a crawl has learnt about the records of one page."""

from collections.abc import Collection, Mapping
from typing import NamedTuple


class PageRecords(NamedTuple):
    """The records that were read from one page."""

    url: str
    profile: str  # "name/version"
    # Each record's fields as JSON. A list's rows are under their names, and any other under "".
    fields: Mapping[str, str]
    is_list: bool = False
    canonical: str | None = None  # The page's rel=canonical URL, if that can be believed.
    declared: Collection[str] = ()  # The fields that its profile has, in any version.
    looks_like_error: bool = False
    text: str = ""  # What a list's page says, if it has no rows.


class PageAway(NamedTuple):
    """A page that is gone, or that redirects."""

    url: str
    records_hash: str = ""  # the `page_hash` of the records that it gave last time
    target: str = ""  # where it redirects to
    is_permanent: bool = False
    is_linked: bool = True  # If not, it was asked for only because it has records.


class StoredPage(NamedTuple):
    """What has become of a page's records."""

    page_hash: str  # under which they are stored
    is_source: bool = True  # If not, the page is a variant of another, which gives the record.
    refusals: tuple[str, ...] = ()  # why each record that has failed keeps its values
    other_pages: tuple[str, ...] = ()  # the hashes of other pages that it has given records to
    ask_next: str = ""  # an address that must now be asked whether the record is gone
