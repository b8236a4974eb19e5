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
        preview.tree.forms[1].drop_tree()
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
