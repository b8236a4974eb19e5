"""The options of a site crawl, apart from its start addresses.

They are in `core` because a `[[watch]]` setting has them too. `sites/scope.py` adds the rest.
"""

from typing import Annotated

from infoant.core.request_model import Input, NotNegative, Parameter, RequestModel, Texts

MAX_PAGES = 100_000


class CrawlLimits(RequestModel):
    """How far a site crawl may go, and how it treats pages."""

    max_depth: Annotated[
        NotNegative,
        Parameter(
            Input.NUMBER, "Depth", "Links to follow from a start page.", bounds=(0, 2**31 - 1)
        ),
    ] = 2
    max_pages: Annotated[
        NotNegative,
        Parameter(Input.NUMBER, "Pages at most", f"0 is {MAX_PAGES:,}.", bounds=(0, MAX_PAGES)),
    ] = 1000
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
        bool, Parameter(Input.FLAG, help="Fetch and read every page, changed or not.")
    ] = False
    strict: Annotated[
        bool, Parameter(Input.FLAG, help="Fail if a page does not match its profile.")
    ] = False
