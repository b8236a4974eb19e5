"""What a row holds after its page, its site or its URL has changed."""

import json
from datetime import date, datetime

import pytest
import sqlalchemy as sa

from infoant.videos.table import video
from tests.support.databases import new_name
from tests.support.web import redirect, reply, typed

CLIP = """<h1>First</h1><p class=views>7</p><time>2010-09-13 14:22</time>
<p class=seen>2020-01-02 3:04"""
FEATURED = """<script type="application/ld+json">{"@type": "VideoObject", "name": "Featured",
"duration": "PT9S"}</script><link rel=canonical href=/>"""


class Row:
    """One row of our own table, which has been crawled once."""

    def __init__(self, crawler, site, db):
        self.crawler, self.site = crawler, site
        self.db = db if db.target.host else db.embedded_in(crawler, new_name())
        crawler.crawl([], videoId=1, **self.db.arguments)  # first use makes the table
        self.db.run(f"INSERT INTO video (id, url) VALUES (1, '{site.url}/clip/1')")
        site.pages |= {"/clip/1": CLIP, "/": FEATURED, "/?removed=1": FEATURED}
        assert self.crawl()["message"] == "1 item: 1 stored"

    def crawl(self):
        callback = self.crawler.crawl([], videoId=1, **self.db.arguments)
        [self.result] = self.crawler.soap.results(callback["sessionId"])
        return callback

    @property
    def values(self):
        return dict(zip(video.c.keys(), self.db.rows(sa.select(video))[0], strict=True))


@pytest.fixture
def row(crawler, site, db):
    return Row(crawler, site, db)


def test_optional_fields_that_break_are_named_and_counted(row, crawler):
    row.site.pages["/clip/1"] = CLIP.replace(">7<", ">many<").replace("time>", "i>")
    callback = row.crawl()
    assert callback["status"] == 0
    assert "2 optional fields could not be read, in 1 video" in callback["message"]
    assert row.result.reason == (
        "view_count: 'many' is not a number in clips/one; upload_date: no match in clips/one"
    )
    level, line = crawler.events("match.incomplete", callback["sessionId"])[0]
    assert (level, "view_count" in line, "many" in line) == ("WARNING", True, True)
    assert (row.values["view_count"], row.values["upload_date"]) == (7, date(2010, 9, 13))
    assert json.loads(row.values["extra"]) == {"seen_at": "2020-01-02 03:04:00"}


def test_a_removed_video_is_marked_and_keeps_its_details_until_it_returns(row):
    before = row.values
    removals = [reply(404), reply(410), redirect("/"), redirect("/?removed=1"), "<p class=removed>"]
    for removal in removals:
        row.site.pages["/clip/1"] = removal
        assert (row.crawl()["notFound"], "is gone" in row.result.reason) == (1, True)
        gone = row.values
        assert gone["gone_at"]
        assert gone == before | {"gone_at": gone["gone_at"]}
        row.crawl()
        assert row.values == gone
        row.site.pages["/clip/1"] = CLIP
        assert (row.crawl()["status"], row.values["gone_at"]) == (0, None)
        before = row.values


def test_a_row_of_unknown_origin_keeps_its_details_when_its_title_grows(row):
    row.db.run("DELETE FROM infoant_video_origin")
    row.site.pages["/clip/1"] = "<h1>First (HD) | Site</h1>"
    assert (row.crawl()["status"], row.values["view_count"]) == (0, 7)


@pytest.mark.parametrize("refusal", [reply(403), redirect("/?next=/clip/1")])
def test_a_refusal_is_no_removal(row, refusal):
    before = row.values
    row.site.pages |= {"/clip/1": refusal, "/?next=/clip/1": FEATURED}
    assert (row.crawl()["retryable"], row.result.outcome) == (1, "network_error")
    assert row.values == before


@pytest.mark.parametrize("origin_is_known", [True, False])
def test_a_row_with_a_new_url_holds_only_the_new_video(row, origin_is_known):
    row.site.pages["/other"] = FEATURED
    row.db.run(f"UPDATE video SET url = '{row.site.url}/other', title = 'mine'")
    if not origin_is_known:
        row.db.run("DELETE FROM infoant_video_origin")
    assert row.crawl()["message"] == "1 item: 1 stored"
    filled = {name: value for name, value in row.values.items() if value not in (None, "{}")}
    assert filled.keys() == {
        "id",
        "title",
        "url",
        "page_title",
        "duration_s",
        "profile",
        "crawled_at",
    }


def test_a_url_that_changes_during_the_job_is_fetched_too(row):
    def change_url(handler):
        row.db.run(f"UPDATE video SET url = '{row.site.url}/other'")
        typed("text/html", CLIP)(handler)

    row.site.pages |= {"/clip/1": change_url, "/other": FEATURED}
    assert row.crawl()["message"] == "1 item: 1 stored"
    assert (row.values["page_title"], row.values["view_count"]) == ("Featured", None)


def test_a_table_without_gone_at_works_and_migrate_adds_it(row, crawler):
    row.db.run("ALTER TABLE video DROP COLUMN gone_at")
    assert row.crawl()["status"] == 0
    row.site.pages["/clip/1"] = reply(404)
    assert row.crawl()["notFound"] == 1
    assert (
        "Added to the table video: gone_at"
        in crawler.command("migrate", "--db", row.db.option).stdout
    )


def test_a_column_with_a_time_keeps_the_time(row):
    kind = "TIMESTAMP" if row.db.target.type == "postgresql" else "DATETIME"
    row.db.run(
        "ALTER TABLE video DROP COLUMN upload_date", f"ALTER TABLE video ADD upload_date {kind}"
    )
    uploaded = sa.select(sa.column("upload_date", sa.DateTime)).select_from(sa.table("video"))
    row.crawl()
    assert row.db.rows(uploaded) == [(datetime(2010, 9, 13, 14, 22),)]
    row.site.pages["/other"] = FEATURED.replace(
        '"name"', '"uploadDate": "2020-12-31T23:00-08:00", "name"'
    )
    row.db.run(f"UPDATE video SET url = '{row.site.url}/other'")
    row.crawl()
    assert row.db.rows(uploaded) == [(datetime(2021, 1, 1, 7),)]
