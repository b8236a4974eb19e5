"""Every live record gets a verdict, and a bad night destroys no good value."""

import re

import pytest

from tests.support.crawls import book, links, shelf, with_etag
from tests.support.web import redirect, reply

BOOKS = {f"/book/{n}": (f"Title {n}", n + 1) for n in range(5)}
MAINTENANCE = "<h1>We'll be back soon</h1>"


@pytest.fixture
def books(site):
    site.pages = {path: with_etag(book(*values)) for path, values in BOOKS.items()}
    site.pages["/"] = links(*BOOKS)
    return dict(site.pages)


@pytest.mark.parametrize(
    "removal",
    [
        reply(404),
        reply(410),
        redirect("/"),
        redirect("/nowhere"),
        "<h1>Sorry</h1><p class=withdrawn>",
    ],
)
def test_a_book_that_is_unlinked_first_and_removed_later_is_gone(shop, site, books, removal):
    shop.crawl()
    site.pages["/"] = links(*list(BOOKS)[1:])
    assert shop.counts() == [5, 0, 0, 0, 0]
    site.pages["/book/0"] = reply(403)
    assert (shop.crawl()["status"], shop.live()) == (-1, BOOKS)
    site.pages["/book/0"] = removal
    callback = shop.crawl()
    assert (callback["status"], callback["recordsGone"], callback["records"]) == (0, 1, 4)
    shop.crawl()
    assert "/book/0" not in site.paths


@pytest.mark.parametrize("limit", [{"maxDepth": 0}, {"maxPages": 2}])
def test_records_beyond_a_limit_are_asked_for_but_lead_no_further(any_shop, site, books, limit):
    any_shop.crawl()
    site.pages |= {"/book/3": book("Title 3", 9) + links("/book/new"), "/book/4": reply(404)}
    assert any_shop.counts(**limit) == [4, 0, 1, 1, 0]
    assert "/book/new" not in site.paths


def test_a_crawl_asks_only_for_what_its_own_start_addresses_found(shop, site, books):
    site.pages |= {"/a": links("/book/0", "/book/1"), "/b": links("/book/1", "/book/2")}
    shop.crawl("/a")
    shop.crawl("/b")
    site.pages["/a"] = links("/book/0")
    shop.crawl("/a")
    assert sorted(site.paths) == ["/a", "/book/0", "/book/1"]


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda page: MAINTENANCE, "price"),
        (lambda page: "<h1>Gleich wieder da</h1>", "price"),
        (lambda page: page.replace("class=price", "class=cost"), "price: lost by 5 of the 5"),
        (lambda page: re.sub(r"price>\d+", "price>0.00", page), "price: lost by 5 of the 5"),
        (lambda page: "<h1>Acme</h1>" + page, '5 pages suddenly give {"title": "Acme"}'),
        (lambda page: book("Sample", 99), '5 pages suddenly give {"title": "Sample"'),
    ],
)
def test_a_bad_night_keeps_the_values_until_a_full_crawl(any_shop, site, books, spoil, named):
    any_shop.crawl()
    site.pages |= {path: with_etag(spoil(book(*values))) for path, values in BOOKS.items()}
    for _ in range(2):  # a reply that failed is not remembered as read
        callback = any_shop.crawl()
        assert (callback["status"], callback["recordsFailed"], callback["pagesFailed"]) == (
            -2,
            5,
            5,
        )
        assert named in callback["message"]
        assert any_shop.live() == BOOKS
    assert any_shop.counts(full=True) == [5, 0, 5, 0, 0]
    site.pages = books
    assert (any_shop.crawl(full=True)["status"], any_shop.live()) == (0, BOOKS)


def test_a_maintenance_page_retitles_nothing_and_makes_no_new_record(shop, site):
    site.pages = {f"/note/{n}": f"<h1>Note {n}</h1>" for n in range(3)}
    site.pages["/"] = links(*site.pages)
    shop.crawl()
    before, paths = shop.live(), [f"/note/{n}" for n in range(4)]
    site.pages = dict.fromkeys(paths, "<h1>Gleich wieder da</h1>") | {"/": links(*paths)}
    assert (shop.counts(), shop.live()) == ([0, 0, 0, 0, 4], before)


def test_a_new_page_that_only_its_text_shows_to_be_an_error_is_no_record(shop, site, books):
    site.pages["/book/0"] = "<h1>Sorry!</h1><p>The shop is down for maintenance."
    site.pages["/book/1"] = "<h1>Title 1</h1><p>Sold out, but back soon."
    assert shop.crawl()["status"] == -2
    assert "/book/0" not in shop.live()
    assert shop.live()["/book/1"] == ("Title 1", None)


def test_a_not_found_page_with_status_200_fails_alone(shop, site, books):
    shop.crawl()
    site.pages |= {"/book/0": "<h1>Nichts gefunden</h1>", "/book/1": book("Title 1", 7)}
    callback = shop.crawl()
    assert (callback["status"], callback["failures"][0]["item"]) == (-2, f"{site.url}/book/0")
    assert shop.live() == BOOKS | {"/book/1": ("Title 1", 7)}


def test_ordinary_changes_pass(any_shop, site, books):
    any_shop.crawl()
    changed = {
        "/book/0": ("Title 0", 9),
        "/book/1": ("A new title", 2),
        "/book/2": ("Title 2", None),
    }
    site.pages |= {path: book(title, price or "") for path, (title, price) in changed.items()}
    callback = any_shop.crawl()
    assert (callback["status"], callback["recordsChanged"]) == (0, 3)
    assert any_shop.live() == BOOKS | changed


def test_a_lost_field_is_not_accepted_while_most_pages_give_no_answer(shop, site, books):
    shop.crawl()
    site.pages |= dict.fromkeys(BOOKS, reply(403)) | {"/book/0": book("Title 0", "")}
    assert (shop.crawl()["status"], shop.live()) == (-1, BOOKS)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda page: page.replace("class=price", "class=cost"),
        lambda page: page.replace("<tr>", "<li>").replace("table", "ul").replace("<td", "<i"),
        lambda page: "<title>Gleich wieder da</title>",
        lambda page: MAINTENANCE,
        lambda page: "<title>Offers</title><p>Error: no connection to the database",
        lambda page: "<title>Offers</title><table></table>We could not load the offers.",
        lambda page: "",
    ],
)
def test_a_lists_rows_survive_a_bad_night(shop, site, spoil):
    page = "<title>Offers</title>" + shelf(*BOOKS.values())
    site.pages = {"/": links("/shelf/"), "/shelf/": page}
    shop.crawl()
    before, site.pages["/shelf/"] = shop.live(), spoil(page)
    assert (shop.crawl()["status"], shop.live()) == (-2, before)


@pytest.mark.parametrize(
    ("path", "page"),
    [
        ("/book/0", "<h1>Title 0</h1>Database error"),
        ("/book/0", book("Page not found", 4)),
        ("/book/new", book("Down for maintenance", "0.00")),
        ("/shelf/0", shelf(("Offer 0", 1)) + "Fatal error: out of memory"),
        ("/shelf/new", "Database error"),
        ("/", links("/shelf/0") + "Database error"),
    ],
)
def test_an_error_within_the_sites_usual_frame_fails(shop, site, books, path, page):
    site.pages["/shelf/0"] = shelf(("Offer 0", 1), ("Offer 1", 2))
    site.pages["/"] = links(*site.pages, "/book/new", "/shelf/new")
    assert shop.crawl()["status"] == 0
    before, site.pages[path] = shop.live(), page
    assert (shop.crawl()["status"], shop.live()) == (-2, before)


@pytest.mark.parametrize("answer", ["<title>Offers</title>Loading", reply(404)])
def test_all_lists_do_not_lose_their_rows_at_once(shop, site, answer):
    site.pages = {f"/shelf/{n}": f"<title>Offers</title>{shelf((f'No {n}', 1))}" for n in range(3)}
    home = links(*site.pages)
    site.pages["/"] = home
    shop.crawl()
    site.pages = dict.fromkeys(site.pages, answer) | {"/": home}
    assert (shop.crawl()["status"], len(shop.live())) == (-2, 3)


def test_a_list_may_become_empty_beside_error_words_that_it_always_has(shop, site):
    frame = "<div class=modal>Something went wrong</div>"
    site.pages = {"/shelf/": f"<title>Maps</title>{frame}{shelf(('Atlas', 1))}"}
    shop.crawl("/shelf/")
    site.pages["/shelf/"] = f"<title>Maps (0)</title>{frame}Check back soon!"
    assert (shop.crawl("/shelf/")["status"], shop.live()) == (0, {})


def test_rows_that_start_with_a_link_survive_a_renamed_class(shop, site):
    rows = "".join(f'<tr class=offer><td><a href="/{n}.jpg">Offer {n}</a>' for n in range(3))
    site.pages = {"/offers/": f"<table>{rows}</table>"}
    assert shop.counts("/offers/") == [3, 3, 0, 0, 0]
    site.pages["/offers/"] = site.pages["/offers/"].replace("=offer", "=deal")
    assert shop.crawl("/offers/")["status"] == -2
    assert [row.gone_at for row in shop.rows()] == [None] * 3


def test_a_list_that_redirects_for_the_time_being_loses_its_rows_only_to_another_list(shop, site):
    site.pages = {"/": links("/shelf/1", "/shelf/2"), "/closed": "<p>Closed today"}
    site.pages |= {"/shelf/1": shelf(("Emma", 1)), "/shelf/2": shelf(("Kim", 2))}
    shop.crawl()
    site.pages["/shelf/2"] = redirect("/closed")
    callback = shop.crawl()
    assert (callback["status"], callback["recordsGone"]) == (-2, 0)
    site.pages["/shelf/2"] = redirect("/shelf/1")
    callback = shop.crawl()
    assert (callback["status"], callback["recordsGone"]) == (0, 1)


def test_the_canonical_page_is_read_though_only_its_variant_is_linked(shop, site):
    site.pages = {"/": links("/book/1?hardback"), "/book/1": book("Emma", 10)}
    site.pages["/book/1?hardback"] = book("Emma", 35, canonical="/book/1")
    for _ in range(2):
        assert (shop.crawl()["status"], shop.live()) == (0, {"/book/1": ("Emma", 10)})


def test_a_list_profile_that_matches_no_row_anywhere_fails(shop, site):
    site.pages = {"/shelf/": "<ul><li>Emma"}
    callback = shop.crawl("/shelf/")
    assert (callback["status"], "each: no match" in callback["message"]) == (-2, True)


@pytest.mark.parametrize(
    ("home", "answer"),
    [
        (MAINTENANCE, redirect("/")),
        (reply(404), reply(404)),
        (None, redirect("/maintenance.html")),
        (None, redirect("/")),
    ],
)
def test_an_outage_that_looks_like_removals_takes_no_record(shop, site, books, home, answer):
    shop.crawl()
    site.pages = dict.fromkeys(BOOKS, answer) | {"/": home or books["/"]}
    callback = shop.crawl()
    assert (callback["status"] < 0, callback["recordsGone"], shop.live()) == (True, 0, BOOKS)
    assert "5 pages of books are gone at once" in callback["message"]
    shop.crawl(full=True)
    assert shop.live() == {}


def test_a_shop_may_remove_all_its_books_and_their_links(shop, site, books):
    shop.crawl()
    site.pages = {"/": links("/about"), "/about": "<p>Closed for good"}
    assert (shop.crawl()["status"], shop.live()) == (0, {})


def test_a_book_may_get_a_title_that_reads_like_an_error(shop, site, books):
    shop.crawl()
    site.pages["/book/0"] = book("Be Right Back", 1)
    assert (shop.crawl()["status"], shop.live()["/book/0"]) == (0, ("Be Right Back", 1))
