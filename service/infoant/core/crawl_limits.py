"""The options of a site crawl, apart from its start addresses.

They are in `core` because a `[[watch]]` setting has them too. `sites/scope.py` adds the rest.
"""

from typing import Annotated

from infoant.core.request_model import Input, NotNegative, Parameter, RequestModel, Texts

MAX_PAGES = 100_000
FEED_DEPTH = 2  # from a feed, unless a depth is given


class CrawlLimits(RequestModel):
    """How far a site crawl may go, and how it treats pages."""

    max_depth: Annotated[
        NotNegative | None,
        Parameter(
            Input.LIMIT,
            "Depth",
            f"Links to follow from a start page.  [default: all, or {FEED_DEPTH} from a feed]",
            bounds=(0, 2**31 - 1),
        ),
    ] = None
    max_pages: Annotated[
        NotNegative | None,
        Parameter(
            Input.LIMIT,
            "Pages at most",
            f"Addresses to visit.  [default, or 0: all, and fail at {MAX_PAGES:,}]",
            bounds=(0, MAX_PAGES),
        ),
    ] = None
    allow: Annotated[
        Texts, Parameter(Input.TEXTS, "Allow", "Follow only links that match one.", "REGEX")
    ] = ()
    deny: Annotated[
        Texts, Parameter(Input.TEXTS, "Deny", "Follow no link that matches one.", "REGEX")
    ] = ()
    sitemaps: Annotated[
        bool, Parameter(Input.FLAG, help="Also take the sitemaps that robots.txt names.")
    ] = False
    full: Annotated[
        bool, Parameter(Input.FLAG, help="Read every page, and accept what the site says now.")
    ] = False
    strict: Annotated[
        bool, Parameter(Input.FLAG, help="Fail unless the crawl was whole.  [default: strict]")
    ] = True
