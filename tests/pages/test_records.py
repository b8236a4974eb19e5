"""Each record once, and when it changed or went."""

import json

from tests.support.crawls import book, links
from tests.support.web import reply

VARIANTS = ["/book/1?utm_source=x", "/book/1/", "/book/1;jsessionid=A7"]


def shelf(*rows):
    cells = (
        f"<tr><td class=title>{title}" + (f"<td class=price>{price}" if price else "")
        for title, price in rows
    )
    return f"<table><tr><th>Title{''.join(cells)}</table>"


def test_earlier_rows_merge_under_the_canonical_address(any_shop, site):
    site.pages = {"/": links(*VARIANTS)} | dict.fromkeys(VARIANTS, book("Emma"))
    assert any_shop.counts() == [3, 3, 0, 0, 0]
    first_seen = min(row.first_seen for row in any_shop.rows())
    site.pages = {"/": links(*VARIANTS[:2])} | dict.fromkeys(VARIANTS, book("Emma", 1, "/book/1"))
    assert any_shop.counts() == [1, 0, 0, 0, 0]
    [(path, row)] = any_shop.by_path().items()
    assert (path, row.first_seen, row.changed_at) == ("/book/1", first_seen, first_seen)


def test_a_wrong_canonical_address_loses_no_record(shop, site):
    named = ["/", "/", site.url, "/index.html", "http://localhost:1/book/1", "/book/x", "/book/x"]
    site.pages = {f"/book/{n}": book(f"Title {n}", 1, each) for n, each in enumerate(named)}
    site.pages["/"] = links(*site.pages)
    assert shop.counts() == [7, 7, 0, 0, 0]
    assert sorted(shop.titles().values()) == [f"Title {n}" for n in range(7)]
    assert shop.counts() == [7, 0, 0, 0, 0]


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


def test_a_redesign_leads_the_message_and_fails_a_strict_crawl(shop, site):
    site.pages = {"/": links("/book/1", "/book/2"), "/book/1": book(1), "/book/2": book(2)}
    shop.crawl()
    site.pages |= {"/book/1": "<h2>1", "/book/2": "<h2>2"}
    callback = shop.crawl()
    assert (callback["status"], callback["records"], callback["recordsFailed"]) == (0, 0, 2)
    assert callback["message"].startswith("2 records did not match the profile (title: no match")
    assert shop.crawl(strict=True)["status"] == -2
    assert shop.titles() == {"/book/1": "1", "/book/2": "2"}
