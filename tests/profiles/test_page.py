"""A page gives all its links, however many tags it has and however badly they nest."""

import pytest

from infoant.profiles.page import Page
from infoant.sites.anchors import Anchors

ROW = (
    '<tr><td><a title="a <b> c" href="/é/{0}"><b>x</b></a><!-- <a href="/comment"> -->'
    "<script>w('<a href=\"/script\">')</script>"
)


def page_of(text):
    return Page("http://site.test/", "text/html; charset=utf-8", text.encode())


@pytest.mark.parametrize("opening", ["<table>", "<div><h1>An <i>old</i> list</h1><table>", ""])
def test_a_dense_page_gives_all_its_links_and_headings_without_a_tree(opening):
    rows = "".join(map(ROW.format, range(12_000)))
    page = page_of(f"<title>Dense</title>{opening}{rows}<h1>An <i>old</i> list</h1>")
    assert Anchors(page).page_links().pages == [f"/é/{n}" for n in range(12_000)]
    assert page.headings == ("Dense", "An old list")
    assert "root" not in vars(page)


@pytest.mark.parametrize(
    "row", ['<font><a href="/{}">x</a><br>', "<li><a href=/{}>x", '<div><a href="/{}">x</a>']
)
def test_unclosed_tags_lose_no_link(row):
    page = page_of("<html><body>" + "".join(map(row.format, range(9000))))
    assert Anchors(page).page_links().pages == [f"/{n}" for n in range(9000)]


def test_a_link_after_the_end_of_the_page_counts():
    page = page_of('<html><body>x</body></html><a href="late.html">a</a>')
    assert Anchors(page).page_links().pages == ["late.html"]


@pytest.mark.parametrize(("depth", "is_cut"), [(100, False), (5000, True)])
def test_a_tree_knows_when_it_lacks_the_end_of_its_page(depth, is_cut):
    page = page_of("<font>x" * depth + "<h2>End</h2>")
    assert (not page.root.xpath("//h2"), page.is_tree_cut) == (is_cut, is_cut)
