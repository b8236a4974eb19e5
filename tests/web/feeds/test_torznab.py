from email.utils import parsedate_to_datetime

import pytest
import requests
from lxml import etree

from tests.support import feeds
from tests.support.feeds import (
    ANIME,
    BOOK,
    DAILY,
    EPISODE,
    FILM,
    NAMES,
    NEXT_EPISODE,
    ODD_FILM,
    SPECIAL,
)

ALBUM = feeds.ALBUM.replace("\x1b", "\ufffd")
ATTRIBUTE = "{http://torznab.com/schemas/2015/feed}attr"


def ask(service, query):
    reply = requests.get(f"{service.base}/torznab/api?{query}")
    assert "xml" in reply.headers["Content-Type"]
    return etree.fromstring(reply.content)


def attributes(item):
    return [(each.get("name"), each.get("value")) for each in item.iter(ATTRIBUTE)]


def test_caps_offer_what_the_clients_need(indexer):
    caps = ask(indexer, "t=caps")
    assert dict(caps.find("limits").attrib) == {"default": "100", "max": "1000"}
    assert caps.find("searching/tv-search").get("supportedParams") == "q,season,ep"
    assert caps.xpath("searching/*/@available") == ["yes"] * 6
    assert caps.find("searching/audio-search").get("supportedParams") == "q,artist,album"
    assert caps.xpath("//category[@id=5000]/subcat/@id") == ["5030", "5040", "5045", "5070"]


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ("t=search&limit=2", [BOOK, ALBUM]),
        ("T=Search&LIMIT=9999&Offset=8", [EPISODE]),
        ("t=search&offset=9", []),
        ("t=tvsearch", [ANIME, DAILY, SPECIAL, NEXT_EPISODE, EPISODE]),
        ("t=tvsearch&q=Big Buck&cat=5030,5040", [NEXT_EPISODE, EPISODE]),
        ("t=tvsearch&q=Big Buck&season=1", [NEXT_EPISODE, EPISODE]),
        ("t=tvsearch&q=Big Buck&season=1&ep=2&extended=1", [EPISODE]),
        ("t=tvsearch&q=Big Buck&season=00", [SPECIAL]),
        ("t=tvsearch&q=Evening News&season=2024&ep=05/31", [DAILY]),
        ("t=tvsearch&q=Evening News&season=2024&ep=05/30", []),
        ("t=tvsearch&season=2024", [DAILY]),
        ("t=tvsearch&tvdbid=1", []),
        ("t=search&q=Toon 07&cat=5070", [ANIME]),
        ("t=search&q=Sintel 2010&cat=2000", [ODD_FILM, FILM]),
        ("t=movie&cat=2030,1234", [ODD_FILM]),
        ("t=movie&year=2011", []),
        ("t=search&cat=1234", []),
        ("t=search&cat=5045&cat=7000", [BOOK, SPECIAL]),
        ("t=search&maxage=1", []),
        ("t=music&artist=bach", [ALBUM]),
        ("t=book&author=kipling&title=kim", [BOOK]),
    ],
)
def test_each_query_gets_its_items_newest_first(indexer, query, titles):
    assert ask(indexer, query).xpath("/rss/channel/item/title/text()") == titles


def test_an_item_has_what_the_clients_need_and_seeders_only_where_known(indexer):
    unknown, item = ask(indexer, "t=movie").iter("item")
    values, enclosure = dict(attributes(item)), item.find("enclosure")
    assert [value for name, value in attributes(item) if name == "category"] == ["2000", "2040"]
    assert (values["seeders"], values["peers"], values["size"]) == ("5", "7", str(2**30))
    assert "seeders" not in dict(attributes(unknown))
    assert item.findtext("guid") == values["infohash"]
    assert enclosure.get("url") == values["magneturl"]
    assert enclosure.get("type") == "application/x-bittorrent"
    assert parsedate_to_datetime(item.findtext("pubDate")).day == 10 + NAMES.index(FILM)
    assert "Sintel, film, 2010, 1080p" in requests.get(item.findtext("comments")).text


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("", "200"),
        ("t=details", "202"),
        ("t=caps&apikey=wrong", "100"),
        *((f"t=tvsearch&{bad}", "201") for bad in ("season=x", "cat=tv", "offset=-1", "ep=13/45")),
    ],
)
def test_errors_have_newznabs_codes(indexer, query, code):
    error = ask(indexer, query)
    assert (error.tag, error.get("code")) == ("error", code)


def test_without_a_catalogue_the_feed_is_empty(service):
    assert ask(service, "t=search&apikey=unused").xpath("/rss/channel[not(item)]")
