import pytest
import requests

from tests.support.console import Visitor
from tests.support.torrents import torrent, v2_torrent


@pytest.mark.both_modes
def test_blocks_are_shown_first_then_added_listed_and_lifted(serve, cache):
    service = serve(workers=1)
    visitor, hybrid = Visitor(service), v2_torrent("Secret plans", [("a", 1)], hybrid=True)
    service.crawl(cache.add(hybrid, torrent("More plans")))
    form = visitor.get("/blocks")
    refused = visitor.send(form, "/blocks", hashes="xyz", keyword="kept")
    assert ("xyz is not a hash" in refused.words, refused.tree.forms[0].fields["keyword"]) == (
        True,
        "kept",
    )

    def confirm(**values):
        preview = visitor.send(form, "/blocks", **values)
        assert "This deletes 1 torrent" in preview.words
        return visitor.send(preview, "/blocks")

    listed = confirm(hashes=hybrid.hash_v2)
    assert f"Secret plans {hybrid.hash} Hash" in listed.words
    assert "--db " in listed.words
    visitor.send(listed, "/lift")
    assert service.crawl([hybrid.hash])["stored"] == 1

    confirm(hashes=hybrid.hash)
    listed = confirm(keyword="Plans")
    assert ("Plans Keyword" in listed.words, "Secret" in listed.words) == (True, False)


def test_names_cannot_disguise_themselves_and_missing_files_are_explained(service, visitor):
    files = [("film.mkv", 2**30), ("Visit us.url", 1)]
    disguised, blank = service.cache.add(
        torrent("invoice\u202evkm.exe", files), torrent("\u200b\u200c")
    )
    service.crawl([disguised, blank])
    page = visitor.get(f"/torrents/{disguised}")
    assert page.tree.xpath("//h1/bdi/text()") == ["invoice<U+202E>vkm.exe"]
    assert "1 file is counted but not stored" in page.words
    assert visitor.get(f"/search?q={blank}").tree.xpath("//li//bdi/text()") == ["<U+200B>\u200c"]
    assert "invoice<U+202E>vkm.exe" in service.command("search", disguised).stdout

    [feed] = visitor.get("/search?q=invoice&min_size=1G").tree.xpath("//a[@type]/@href")
    assert disguised in requests.get(service.base + feed).text


@pytest.mark.both_modes
def test_a_block_deletes_what_its_preview_showed_and_reports_that_each_time(serve, cache):
    service = serve(workers=2)
    visitor = Visitor(service)
    service.crawl(cache.add(torrent("Album", [("cd/01.mp3", 9), ("cd/forbidden song.mp3", 9)])))
    first = visitor.send(visitor.get("/blocks"), "/blocks", keyword="forbidden")
    assert "This deletes 1 torrent" in first.words
    assert first.tree.xpath("string(//mark)") == "cd/forbidden song.mp3"
    assert not first.tree.xpath("//input[@name='keyword'][not(@type='hidden')]")

    service.crawl(cache.add(*(torrent(f"forbidden {n}") for n in range(4))))
    second = visitor.send(first, "/blocks")
    assert "This deletes 5 torrents The matches have changed" in second.words
    assert len(visitor.get("/search?q=forbidden").tree.xpath("//li")) == 5

    replies = [*visitor.send_twice(second, "/blocks"), visitor.send(second, "/blocks")]
    assert all("deleted 5 torrents" in each.words for each in replies)
    assert sum("This form was sent before" in each.words for each in replies) == 2

    late = service.crawl(cache.add(torrent("Forbidden fruit")))
    assert 'blocked by the keyword "forbidden"' in visitor.job(late["sessionId"]).words
    assert "Skipped: 1 blocked" in late["message"]


@pytest.mark.both_modes
def test_blocks_take_commas_are_found_and_say_who_made_them(serve, cache):
    service = serve(workers=1, tokens="ops:secret-o")
    visitor = Visitor(service, ("ops", "secret-o"))
    a, b, c, d = (each * 40 for each in "abcd")
    text = f"{a},{b}, magnet:?xt=urn:btih:{c}&dn=One, two;{d},"
    assert "Blocked 4 hashes" in visitor.send(visitor.get("/blocks"), "/blocks", hashes=text).words
    refused = visitor.send(visitor.get("/blocks"), "/blocks", hashes=f"{a}, xyz")
    assert "work: xyz is not a hash" in refused.words
    visitor.send(visitor.get("/blocks"), "/blocks", keyword="100 Percent")

    def found(path):
        return [each.text_content().split()[0] for each in visitor.get(path).tree.xpath("//li")]

    for path in (f"/torrents/{b}", f"/search?q={b}"):
        [link] = visitor.get(path).tree.xpath("//a[.='See its block']/@href")
        assert found(link) == [b]
    assert (found("/blocks?q=perc"), found("/blocks?q=%25")) == (["100"], ["No"])
    assert len(found("/blocks?q=OPS")) == 5
    assert "UTC · by ops in the console" in visitor.get("/blocks").words


def test_undoing_a_lift_restores_the_block_and_first_shows_what_it_would_delete(serve, cache):
    service = serve(workers=1)
    visitor, hybrid = Visitor(service), v2_torrent("Plans", [("a", 1)], hybrid=True)
    service.crawl(cache.add(hybrid))
    visitor.send(visitor.get(f"/torrents/{hybrid.hash}"), "/block")
    before = service.rows("SELECT * FROM infoant_block ORDER BY id")

    listed = visitor.get("/blocks")
    visitor.send(visitor.send(listed, "/lift"), "/undo")
    assert service.rows("SELECT * FROM infoant_block ORDER BY id") == before

    lifted = visitor.send(visitor.get("/blocks"), "/lift")
    assert service.crawl([hybrid.hash])["stored"] == 1
    preview = visitor.send(lifted, "/undo")
    assert "This deletes 1 torrent" in preview.words
    assert "deleted “Plans”" in visitor.send(preview, "/undo").words
    assert service.rows("SELECT * FROM infoant_block ORDER BY id") == before
