"""Each record once, and when it changed or went."""

import json

import pytest

from infoant.sites.records.keys import are_alike, usual_spellings
from tests.support.crawls import book, links, shelf, with_etag
from tests.support.web import reply

VARIANTS = ["/book/1?utm_source=x", "/book/1/", "/book/1;jsessionid=A7"]


def test_earlier_rows_merge_under_the_canonical_address(any_shop, site):
    site.pages = {"/": links(*VARIANTS)} | dict.fromkeys(VARIANTS, book("Emma"))
    assert any_shop.counts() == [2, 2, 0, 0, 0]
    first_seen = min(row.first_seen for row in any_shop.rows())
    site.pages = {"/": links(*VARIANTS[:2])} | dict.fromkeys(VARIANTS, book("Emma", 1, "/book/1"))
    assert any_shop.counts() == [1, 0, 0, 0, 0]
    rows = any_shop.by_path()
    assert (rows["/book/1"].first_seen, list(any_shop.live())) == (first_seen, ["/book/1"])
    assert rows["/book/1/"].gone_at


@pytest.mark.parametrize("first", ["/book/1", "/book/1?hard"])
def test_a_pages_own_address_beats_a_variant(shop, site, first):
    pages = {"/book/1": book("Emma", 10), "/book/1?hard": book("Emma", 35, "/book/1")}
    site.pages = {path: with_etag(page + links(*pages)) for path, page in pages.items()}
    for _ in range(2):
        assert shop.crawl(first)["records"] == 1
        assert shop.live() == {"/book/1": ("Emma", 10)}


def test_a_variant_and_its_page_stay_one_record_when_both_get_a_new_title(shop, site):
    for title in ("Emma", "Emma: a novel"):
        site.pages = {"/book/1?hard": book(title, 35, "/book/1") + links("/book/1")}
        site.pages["/book/1"] = book(title, 10)
        assert shop.crawl("/book/1?hard")["status"] == 0
        assert shop.live() == {"/book/1": (title, 10)}


@pytest.mark.parametrize(("own_page", "live"), [(book("Emma", 10), 1), (reply(404), 0)])
def test_the_canonical_page_is_asked_when_its_variant_is_gone(shop, site, own_page, live):
    site.pages = {"/": links("/book/1?hard"), "/book/1": own_page}
    header = {
        "Content-Type": "text/html",
        "Link": '</a.css>; rel=preload, </book/1>; rel="canonical"',
    }
    site.pages["/book/1?hard"] = reply(200, book("Emma", 35).encode(), header)
    shop.crawl()
    assert list(shop.live()) == ["/book/1"]
    del site.pages["/book/1?hard"]
    assert shop.crawl()["status"] == 0
    assert list(shop.live().values()) == [("Emma", 10)] * live


def test_a_new_session_id_each_night_makes_no_new_record(shop, site):
    for night in range(3):
        path = f"/book/1?PHPSESSID={night:032x}&utm_source=n{night}"
        site.pages = {"/": links(path), path: book("Emma")}
        assert shop.counts() == [1, night == 0, 0, 0, 0]
    assert list(shop.by_path()) == ["/book/1"]


def test_a_wrong_canonical_address_loses_no_record(shop, site):
    named = ["/", "/", site.url, "/index.html", "http://localhost:1/book/1", "/book/x", "/book/x"]
    site.pages = {f"/book/{n}": book(f"Title {n}", 1, each) for n, each in enumerate(named)}
    site.pages["/"] = links(*site.pages)
    assert shop.counts() == [7, 7, 0, 0, 0]
    assert sorted(shop.titles().values()) == [f"Title {n}" for n in range(7)]
    assert shop.counts() == [7, 0, 0, 0, 0]


def test_a_short_id_is_not_taken_for_a_session(shop, site):
    paths = [f"/book/x?{name}={n}" for name in ("ref", "sid") for n in (1, 2)]
    site.pages = {"/": links(*paths)} | {path: book(path, 1, path) for path in paths}
    assert shop.counts() == [4, 4, 0, 0, 0]
    assert len(shop.rows()) == 4


@pytest.mark.parametrize("named", ["/book/all", "/book/1"])
def test_pages_that_wrongly_name_one_address_keep_their_records_as_they_change(shop, site, named):
    site.pages = {"/": links("/book/2"), "/book/2": book("Title 2", 1, named) + links("/book/1")}
    site.pages["/book/1"] = book("Title 1", 1, named) + links("/book/3")
    site.pages["/book/3"] = book("Title 3", 1, named)
    for changed in (None, 3, 2, 1):
        if changed:
            site.pages[f"/book/{changed}"] += f"<p>Night {changed}"
        shop.crawl(maxDepth=9)
        assert sorted(shop.titles().values()) == ["Title 1", "Title 2", "Title 3"]


@pytest.mark.parametrize("is_linked", [False, True])
def test_a_record_follows_its_page_through_a_redirect(shop, site, is_linked):
    site.pages = {"/": links("/book/1", "/book/2"), "/book/1": book("Emma"), "/book/2": book("Kim")}
    shop.crawl()
    first_seen = shop.by_path()["/book/1"].first_seen
    site.pages |= {
        "/": links("/book/1", "/book/2", *["/book/emma"] * is_linked),
        "/book/1": reply(301, headers={"Location": "/book/emma"}),
        "/book/2": reply(302, headers={"Location": "/book/login"}),
        "/book/emma": book("Emma"),
        "/book/login": book("Sign in"),
    }
    callback = shop.crawl()
    assert (callback["status"], callback["recordsGone"], callback["recordsFailed"]) == (-2, 0, 1)
    assert callback["failures"][0]["item"] == f"{site.url}/book/2"
    assert shop.live().keys() == {"/book/emma", "/book/2", "/book/login"}
    rows = shop.by_path()
    assert (rows["/book/emma"].first_seen, bool(rows["/book/1"].gone_at)) == (first_seen, True)


def test_a_record_is_gone_though_its_list_went_with_it(shop, site):
    site.pages = {"/": links("/list"), "/list": links("/book/1"), "/book/1": book(1)}
    shop.crawl()
    site.pages = {"/": links("/about"), "/about": ""}
    assert shop.counts() == [0, 0, 0, 1, 0]


def test_a_bad_row_on_a_start_page_fails_only_a_strict_job(shop, site):
    site.pages = {"/shelf/": shelf(("Emma", 1), ("", 2))}
    answers = [shop.crawl("/shelf/", strict=strict) for strict in (False, True)]
    assert [(each["status"], each["recordsFailed"]) for each in answers] == [(0, 1), (-2, 1)]


def test_times_move_only_with_what_they_stand_for(any_shop, site):
    site.pages = {f"/book/{n}": book(n) for n in range(4)}
    site.pages["/"] = links(*site.pages)
    assert any_shop.counts() == [4, 4, 0, 0, 0]
    first = any_shop.by_path()
    site.pages |= {
        "/book/0": book(0) + "<p>A new advertisement",
        "/book/1": book(1, 2),
        "/book/2": reply(404),
        "/book/3": reply(410),
    }
    assert any_shop.counts() == [2, 0, 1, 2, 0]
    second = any_shop.by_path()
    changed = {path for path, row in second.items() if row.changed_at > first[path].changed_at}
    assert changed == {"/book/1"}
    assert {path for path, row in second.items() if row.gone_at} == {"/book/2", "/book/3"}
    site.pages["/book/2"] = book(2)
    assert any_shop.counts() == [3, 0, 0, 0, 0]
    third = any_shop.by_path()
    assert (third["/book/2"].gone_at, third["/book/3"].gone_at) == (None, second["/book/3"].gone_at)
    assert [path for path, row in third.items() if row.returned_at] == ["/book/2"]


def test_a_record_is_gone_though_nothing_links_it_any_more(shop, site):
    site.pages = {"/": links("/book/1", "/book/2"), "/book/1": book(1), "/book/2": book(2)}
    shop.crawl()
    site.pages = {"/": links("/book/1"), "/book/1": reply(403)}
    assert shop.counts() == [0, 0, 0, 1, 0]
    assert [path for path, row in shop.by_path().items() if row.gone_at] == ["/book/2"]


def test_each_row_of_a_list_is_a_record_that_keeps_its_fields(shop, site):
    site.pages = {"/shelf/": shelf(("Emma", 1), ("Kim", None), ("Ulysses", 3))}
    assert shop.counts("/shelf/") == [3, 3, 0, 0, 0]
    values = [tuple(json.loads(row.fields).values()) for row in shop.rows()]
    assert values == [("Emma", 1), ("Kim", None), ("Ulysses", 3)]
    site.pages = {"/shelf/": shelf(("Beloved", 9), ("Emma", 1), ("Kim", 2))}
    assert shop.counts("/shelf/") == [3, 1, 1, 1, 0]
    assert [json.loads(row.fields)["title"] for row in shop.rows() if row.gone_at] == ["Ulysses"]


def test_a_list_that_is_nested_too_deeply_to_be_read_whole_keeps_its_rows(shop, site):
    site.pages = {"/shelf/": shelf(("Emma", 1), ("Kim", 2))}
    shop.crawl("/shelf/")
    site.pages = {"/shelf/": shelf(("Emma", 1)) + "<div>" * 3000 + shelf(("Kim", 2))}
    callback = shop.crawl("/shelf/")
    assert (callback["status"], "nests its tags too deeply" in callback["message"]) == (-2, True)
    assert set(shop.live()) == {"Emma", "Kim"}


def test_a_redesign_leads_the_message_and_fails_a_strict_crawl(shop, site):
    site.pages = {"/": links("/book/1", "/book/2"), "/book/1": book(1), "/book/2": book(2)}
    shop.crawl()
    site.pages |= {"/book/1": "<h2>1", "/book/2": "<h2>2"}
    callback = shop.crawl(strict=False)
    assert (callback["status"], callback["records"], callback["recordsFailed"]) == (0, 0, 2)
    assert callback["message"].startswith("2 records did not match the profile (title: no match")
    assert shop.crawl()["status"] == -2
    assert shop.titles() == {"/book/1": "1", "/book/2": "2"}


def shelves(*pages):
    return {
        f"/shelf/{n}": with_etag(shelf(*rows) + links(*(f"/shelf/{m}" for m in range(len(pages)))))
        for n, rows in enumerate(pages)
    }


def test_a_row_that_moves_to_another_page_is_neither_gone_nor_new(any_shop, site):
    site.pages = shelves([("A", 1), ("B", 2)], [("C", 3), ("D", 4)])
    any_shop.crawl("/shelf/0")
    keys = {row.url_hash for row in any_shop.rows()}
    site.pages = shelves([("New", 9), ("A", 1)], [("B", 2), ("C", 3)], [("D", 5)])
    assert any_shop.counts("/shelf/0") == [5, 1, 1, 0, 0]
    moved = {row.url[-1] for row in any_shop.rows() if row.returned_at and "B" in row.fields}
    assert moved == {"1"}  # so that `export --since` gives its new address
    site.pages = shelves([("A", 1), ("B", 2), ("C", 3), ("D", 5)])
    assert any_shop.counts("/shelf/0") == [4, 0, 0, 1, 0]
    assert {row.url_hash for row in any_shop.rows() if not row.gone_at} == keys


def test_rows_of_one_name_on_two_pages_are_two_unless_they_are_equal(shop, site):
    site.pages = shelves([("Emma", 1), ("Kim", 3)], [("Emma", 2), ("Kim", 3)])
    assert [shop.counts("/shelf/0") for _ in range(2)] == [[3, 3, 0, 0, 0], [3, 0, 0, 0, 0]]
    site.pages |= {"/shelf/0": shelves([("Emma", 1)], [])["/shelf/0"]}
    assert shop.counts("/shelf/0") == [3, 0, 0, 0, 0]


@pytest.mark.parametrize("emptied", [shelf(), "<p>Nothing here yet", reply(404)])
def test_the_rows_of_an_emptied_page_are_gone_only_after_a_whole_crawl(shop, site, emptied):
    site.pages = {"/": links("/shelf/", "/other"), "/shelf/": shelf(("Emma", 1)), "/other": "x"}
    shop.crawl()
    site.pages |= {"/shelf/": emptied, "/other": reply(403)}
    assert (shop.crawl()["status"], list(shop.live())) == (-1, ["Emma"])
    site.pages["/other"] = "x"
    callback = shop.crawl()
    assert (callback["status"], callback["recordsGone"], shop.live()) == (0, 1, {})


def test_a_value_with_two_readings_is_absent_and_named(shop, site):
    site.pages = {"/book/1": book("Emma", "$10 – $25")}
    callback = shop.crawl("/book/1")
    assert (callback["status"], shop.live()) == (0, {"/book/1": ("Emma", None)})
    assert "price: '$10 – $25' holds several numbers" in callback["message"]


def test_a_long_text_is_stored_whole(any_shop, site):
    title = " ".join(f"word{n}" for n in range(5000))
    site.pages = {"/book/1": book(title)}
    any_shop.crawl("/book/1")
    assert any_shop.titles() == {"/book/1": title}


@pytest.mark.parametrize(
    ("old", "new"),
    [("/book/1/", "/book/1"), ("/book/1//", "/book/1"), ("/book/1?v=2", "/book/1/?v=2")],
)
def test_a_canonical_page_takes_over_a_variant_that_is_no_longer_linked(any_shop, site, old, new):
    site.pages = {"/": links(old), old: book("Emma")}
    any_shop.crawl()
    [before] = any_shop.rows()
    site.pages |= {"/": links(new), new: book("Emma", canonical=new)}
    assert any_shop.counts() == [1, 0, 0, 0, 0]
    [after] = (row for row in any_shop.rows() if not row.gone_at)
    assert (after.url.endswith(new), after.first_seen) == (True, before.first_seen)


def test_the_usual_spellings_of_an_address_share_its_plain_address():
    forms = usual_spellings("https://www.shop.example/b/?v=2")
    assert len(set(forms)) == 8
    assert {"http://shop.example/b?v=2", "https://www.shop.example/b/?v=2"} < set(forms)
    assert all(are_alike(each, forms[0]) for each in forms)
