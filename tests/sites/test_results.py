"""Page records on the command line and in the console."""

import csv
import json

import pytest

from tests.support.console import Visitor
from tests.support.crawls import book, discover, links
from tests.support.web import reply

TITLES = ["Pride and Prejudice", "论语译注", "=Pride, of &lt;b&gt;Baghdad"]


@pytest.fixture(autouse=True)
def books(site):
    site.pages = {f"/book/{n}": book(title, n) for n, title in enumerate(TITLES)}
    site.pages["/"] = links(*site.pages)


def found(shop, *arguments):
    lines = shop.command(*arguments).stdout.splitlines()
    records = json.loads("".join(lines)) if arguments[0] == "search" else map(json.loads, lines)
    return sorted(each["url"][-1] for each in records)


def test_search_follows_the_records_as_they_change(any_shop, site):
    any_shop.crawl()
    assert found(any_shop, "search", "--pages", "--json", "pride") == ["0", "2"]
    site.pages |= {"/book/0": book("论语"), "/book/2": reply(404)}
    any_shop.crawl()
    assert found(any_shop, "search", "--pages", "--json", "pride") == []
    assert found(any_shop, "search", "--pages", "--json", "论语") == ["0", "1"]
    assert found(any_shop, "export", "--pages", "论语", "-译注") == ["0"]


def test_export_gives_a_column_for_each_field_and_what_changed_since(shop, site):
    shop.crawl()
    rows = csv.DictReader(shop.command("export", "--pages", "--csv").stdout.splitlines())
    assert sorted((row["price"], row["title"]) for row in rows) == [
        ("0.0", "Pride and Prejudice"),
        ("1.0", "论语译注"),
        ("2.0", "'=Pride, of <b>Baghdad"),
    ]
    shop.db.run("UPDATE page_record SET changed_at = '2020-01-01 00:00:00.000000'")
    returning = site.pages["/book/2"]
    site.pages |= {"/book/0": book("Emma"), "/book/2": reply(410)}
    shop.crawl()
    assert found(shop, "export", "--pages", "--since", "2021-01-01") == ["0", "2"]
    shop.db.run("UPDATE page_record SET changed_at = '2020-01-01 00:00:00.000000'")
    site.pages["/book/2"] = returning
    shop.crawl()
    assert found(shop, "export", "--pages", "--since", "2021-01-01") == ["2"]


def test_a_filter_for_torrents_is_refused(shop):
    result = shop.command("search", "--pages", "--category", "video")
    assert (result.returncode, "--category" in result.stderr) == (2, True)


def test_the_console_searches_records(crawler, site):
    discover(crawler, site.url)
    page = Visitor(crawler).get("/search?in=pages&q=baghdad")
    assert "=Pride, of <b>Baghdad price: 2.0" in page.words
    assert page.tree.xpath("//ul[@class='rows results']//a/@href") == [f"{site.url}/book/2"]


def test_start_addresses_come_from_a_file_as_a_spreadsheet_saves_it(crawler, site, tmp_path):
    text = f'url;note\r\n"{site.url}/book/0";first\r\n\r\n# later\r\n{site.url}/book/1;War\r\n'
    (path := tmp_path / "starts.csv").write_text(text, encoding="utf-16")
    result = crawler.command("discover", path, "--server", crawler.url, "--json")
    assert json.loads(result.stdout)["recordsNew"] == 2
    path.write_text(f"{site.url}\nexample.org/book\n")
    result = crawler.command("discover", path, "--server", crawler.url)
    assert (result.returncode, "line 2 does not start" in result.stderr) == (2, True)
