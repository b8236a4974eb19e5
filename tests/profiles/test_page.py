"""A page with very many tags is read piece by piece, and gives what its whole tree would."""

import pytest

from infoant.profiles.page import Page
from infoant.sites.anchors import Anchors

ROW = (
    '<tr><td><a title="a <b> c" href="/é/{0}"><b>x</b></a><!-- <a href="/comment"> -->'
    "<script>w('<a href=\"/script\">')</script>"
)


@pytest.mark.parametrize("opening", ["<table>", "<div><h1>An <i>old</i> list</h1><table>", ""])
def test_a_dense_page_gives_all_its_links_and_headings(opening):
    rows = "".join(map(ROW.format, range(12_000)))
    body = f"<title>Dense</title>{opening}{rows}<h1>An <i>old</i> list</h1>".encode()
    page = Page("http://site.test/", "text/html; charset=utf-8", body)
    assert Anchors(page).page_links().pages == [f"/é/{n}" for n in range(12_000)]
    assert page.headings == ("Dense", "An old list")
    assert "root" not in vars(page)
