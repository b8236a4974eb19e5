"""A page gives all its links, however many tags it has and however badly they nest."""

import pytest

from infoant.profiles.page import Page
from infoant.sites.anchors import Anchors
from infoant.sites.faults import error_words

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
    assert error_words(page) == []
    assert "root" not in vars(page)


@pytest.mark.parametrize(
    "row", ['<font><a href="/{}">x</a><br>', "<li><a href=/{}>x", '<div><a href="/{}">x</a>']
)
def test_unclosed_tags_lose_no_link(row):
    page = page_of("<html><body>" + "".join(map(row.format, range(9000))))
    assert Anchors(page).page_links().pages == [f"/{n}" for n in range(9000)]


def test_links_into_one_page_are_kept_once():
    page = page_of('<a href="#a"></a><a href="#b"></a><a href="/x#a"></a><a href="/x#b"></a>')
    assert Anchors(page).page_links().pages == ["#", "/x#"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<p>Try again\n    LATER", ["try again later"]),
        ("<p>We couldn&#39;t load it", ["couldn't load"]),
        ("<p>Try <a>again</a> later", ["try again later"]),
        ("<font>x" * 5000 + "<p>Fatal error", ["fatal error"]),
        ("<script>error()</script><style>.error {}</style><!-- error --><p>Maps", []),
        ("<div hidden><p>Error<br></p>Error</div><p>Bad gateway", ["bad gateway"]),
    ],
    ids=["wrapped", "entity", "inline", "deep", "code", "hidden"],
)
def test_error_words_are_those_that_a_browser_shows(text, words):
    assert error_words(page_of(text)) == words


def test_a_link_after_the_end_of_the_page_counts():
    page = page_of('<html><body>x</body></html><a href="late.html">a</a>')
    assert Anchors(page).page_links().pages == ["late.html"]


@pytest.mark.parametrize(("depth", "is_cut"), [(100, False), (5000, True)])
def test_a_tree_knows_when_it_lacks_the_end_of_its_page(depth, is_cut):
    page = page_of("<font>x" * depth + "<h2>End</h2>")
    assert (not page.root.xpath("//h2"), page.is_tree_cut) == (is_cut, is_cut)
