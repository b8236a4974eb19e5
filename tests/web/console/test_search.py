"""The search page's warnings, advice and pruning."""

import pytest

from tests.support.console import Visitor
from tests.support.torrents import torrent
from tests.support.web import Site

LIST_PROFILE = """
profiles:
  - name: offers
    url: /list
    each: li
    versions:
      - name: only
        fields:
          picture: {css: 'img::attr(src)', type: url}
          link: {css: 'a::attr(href)', type: url}
          price: {css: b}
          title: {css: a}
"""


def test_a_suspicious_torrent_names_the_file_that_made_it_so(service, visitor):
    files = [("episode.mkv.lnk", 2**30), ("sample.mkv", 20 * 2**20)]
    [trap] = service.cache.add(torrent("Trapdoor.S01E02.1080p.WEB-DL", files))
    service.crawl([trap])
    for path in (f"/torrents/{trap}", "/search?q=trapdoor&label=suspicious"):
        words = visitor.get(path).words
        assert "Suspicious, and it may be malware" in words
        assert "The file is episode.mkv.lnk" in words
    assert trap not in visitor.get("/search?q=trapdoor&no_label=suspicious").words


def test_a_search_by_prefixes_is_offered_only_if_it_finds_something(service, visitor):
    [found] = service.cache.add(torrent("ubuntu-24.04-desktop-amd64.iso"))
    service.crawl([found])
    [link] = visitor.get("/search?q=ubun+desktop&category=program").tree.xpath("//li//a/@href")
    assert "category=program" in link
    assert found in visitor.get(link).words
    assert not visitor.get("/search?q=ubun+serverless").tree.xpath("//li//a")


@pytest.mark.both_modes
def test_a_searchs_matches_are_pruned_as_previewed(serve, cache):
    service = serve(workers=1)
    visitor = Visitor(service)
    kept, *_ = made = cache.add(torrent("fresh.pdf"), torrent("stale.pdf"), torrent("stale.mp3"))
    service.crawl(made)
    assert "Prune" not in visitor.get("/search").words
    preview = visitor.send(visitor.get("/search?q=stale&category=book"), "/prune")
    assert "This deletes 1 torrent The matches of “stale”; Category: book" in preview.words

    service.crawl(cache.add(torrent("stale too.pdf")))
    again = visitor.send(preview, "/prune")
    assert "This deletes 2 torrents The matches have changed" in again.words
    assert all("Deleted 2 torrents" in each.words for each in visitor.send_twice(again, "/prune"))
    assert sorted(visitor.get("/search").tree.xpath("//li//code/text()")) == sorted([kept, made[2]])
    assert "Nothing is blocked" in visitor.get("/blocks").words


def test_a_lists_row_leads_with_its_title_and_links_to_its_own_address(serve, stack, tmp_path):
    row = '<li><img src="/7.jpg"><a href="/item/7">Blue kettle</a><b>9</b></li>'
    site = stack.enter_context(Site({"/list": f"<ul>{row}</ul>"}))
    (tmp_path / "offers.yaml").write_text(LIST_PROFILE)
    visitor = Visitor(serve(workers=1, crawl_private=True, profiles=tmp_path / "offers.yaml"))
    assert "No record is stored yet" in visitor.get("/search?in=pages&q=kettle").words
    base = site.url.rstrip("/")
    job = visitor.send(visitor.get("/submit/site"), "/site", startUrls=f"{base}/list")
    visitor.showing(job.url, "Took")

    [link] = visitor.get("/search?in=pages&q=kettle").tree.xpath("//li//a")
    assert (link.text_content(), link.get("href")) == ("Blue kettle", f"{base}/item/7")
    assert "There is no page 2" in visitor.get("/search?in=pages&q=kettle&page=2").words
    assert "Try fewer words" in visitor.get("/search?in=pages&q=teapot").words
    assert "Search for blu* kettle" in visitor.get("/search?in=pages&q=blu+kettle").words


def test_a_preview_is_not_fooled_by_an_id_that_is_given_out_again(serve, cache):
    service = serve(workers=1)
    visitor = Visitor(service)
    service.crawl(cache.add(torrent("zebra junk.pdf")))
    stale, other = (visitor.send(visitor.get("/search?q=zebra"), "/prune") for _ in range(2))
    visitor.send(other, "/prune")
    service.crawl(cache.add(torrent("zebra thesis.pdf")))
    assert "The matches have changed" in visitor.send(stale, "/prune").words
    assert visitor.get("/search/prune").url.endswith("/search")
