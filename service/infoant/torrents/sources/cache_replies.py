"""Tells what a cache's reply is: the torrent, a miss, or a refusal that may be either."""

from infoant.core.addresses import http_parts
from infoant.net.errors import BadStatus, Miss, TransientError
from infoant.net.fetcher import Document
from infoant.net.stats import Answer
from infoant.torrents.metadata.envelope import Envelope, NotATorrent, open_envelope


class _RedirectsHome(Miss):
    """The cache redirects to a home page, which is how some say that they lack a torrent."""

    def __init__(self) -> None:
        super().__init__("redirects to a home page")


class _NoTorrent(Miss):
    """The cache answers with status 200 and something else, such as a web page."""


def is_refusal(miss: Miss) -> bool:
    """Returns whether an answer is one that a ban or a maintenance page would give too."""
    if isinstance(miss, BadStatus):
        return not miss.is_gone
    return isinstance(miss, _NoTorrent | _RedirectsHome)


def answer_for(miss: Miss) -> Answer:
    """Returns how a miss counts in the cache's statistics."""
    if isinstance(miss, BadStatus):
        return Answer.MISSED if miss.is_gone else Answer.FAULT
    return Answer.ODD


def unless_home(url: str) -> bool:
    """Allows a redirect, but raises a Miss for one to a home page."""
    parts = http_parts(url)
    if parts and parts.path in ("", "/") and not parts.query:
        raise _RedirectsHome
    return True


def verify(document: Document, infohash: str) -> Envelope:
    """Returns the torrent in a reply if it has the right hash. Raises Miss or TransientError."""
    try:
        envelope = open_envelope(document.body, infohash)
    except NotATorrent as error:
        if document.body.startswith(b"d") and not document.is_surely_whole:
            raise TransientError(f"the answer is {error}") from None
        raise _NoTorrent(f"the answer is {error}") from None
    if not envelope.matches(infohash):
        raise Miss("the answer is a different torrent")
    return envelope
