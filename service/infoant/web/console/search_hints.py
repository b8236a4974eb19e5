"""Says why a search may not give what was meant, where more can be said than "nothing found"."""

from collections.abc import Iterator, Mapping

from infoant.api.search import Search
from infoant.api.search_request import SearchRequest
from infoant.core.text import size
from infoant.torrents.hashfiles.near_misses import near_misses
from infoant.web.console.forms import captions_of


def hints(search: Search, typed: Mapping[str, str], *, found_no_torrent: bool) -> Iterator[str]:
    """Yields a sentence for each likely mistake. `typed` has the form's fields as sent."""
    caption_of = captions_of(SearchRequest)
    for field in ("min_size", "max_size"):
        text = typed.get(field, "").strip()
        if text.isdecimal() and 0 < len(text.lstrip("0")) < 6:
            yield f"{caption_of(field)} {text} means {text} bytes. For megabytes, write {text} MB."
    least = search.filters.min_size
    most = search.filters.max_size
    if least is not None and most is not None and least > most:
        yield f"Nothing can be at least {size(least)} and at most {size(most)}."
    since = search.filters.since
    before = search.filters.before
    if since and before and since >= before:
        yield "The first date is after the second."
    if found_no_torrent and not search.infohash:
        if search.query is None:
            yield "That magnet link has no whole hash. It may have been cut short."
        else:
            for miss in near_misses(typed.get("q", ""), beside_hashes=False)[:1]:
                yield f"If you meant a hash, that has {miss.cause}."
