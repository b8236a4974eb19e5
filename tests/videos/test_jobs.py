import json
from datetime import date

import pytest
import sqlalchemy as sa
from zeep.exceptions import Fault

from infoant.videos.table import video
from tests.support import SAMPLES, needs_samples
from tests.support.web import endless, hang, redirect, reply, typed

MARKED_UP = """<script type="application/ld+json">{"@type": "VideoObject", "name": "长江 🎬",
"duration": "PT1M", "uploadDate": "2020-12-31T23:00:00-08:00", "keywords": ["a", "b"],
"interactionCount": "5000000000"}</script>"""


@pytest.fixture
def crawl(crawler):
    """Puts a row in the table, crawls it, and gives the callback and the row."""

    def crawl(url, title="", **options):
        if not crawler.folder.joinpath("data/catalogues/videos.sqlite3").exists():
            crawler.crawl([], videoId=-1, dbname="videos")  # first use makes the table
        insert = "INSERT INTO video (title, url, page_title) VALUES (?, ?, 'earlier') RETURNING id"
        [row] = crawler.rows(insert, title, url, dbname="videos")
        callback = crawler.crawl([], videoId=row["id"], dbname="videos", **options)
        return callback, crawler.rows(
            "SELECT * FROM video WHERE id = ?", row["id"], dbname="videos"
        )[0]

    return crawl


@needs_samples
def test_every_sample_page_gives_its_values(crawl, site):
    for line in (SAMPLES / "pages.jsonl").read_text().splitlines():
        sample = json.loads(line)
        path = "/v.youku.com/" if sample["markup"]["title"] == "<title>" else f"/{sample['file']}"
        body = (SAMPLES / "pages" / sample["file"]).read_bytes()
        site.pages[path] = typed(f"text/html; charset={sample['encoding']}", body)
        callback, row = crawl(site.url + path)
        if sample["is_video"]:
            assert callback["status"] == 0, (sample["file"], callback["message"])
            assert [row["page_title"], row["duration_s"], row["upload_date"]] == [
                sample[each] for each in ("title", "duration_s", "upload_date")
            ]
        else:
            assert (callback["status"], row["page_title"]) == (-2, "earlier")


def test_a_profile_fills_the_row_and_extra(crawl, site):
    site.pages = {
        "/short": redirect("/tube/1"),
        "/tube/1": typed(
            "text/html", '<meta charset="gbk"><h1>长江</h1><p class=likes>7'.encode("gbk")
        ),
    }
    callback, row = crawl(site.url + "/short")
    assert (callback["status"], callback["stored"], "pages" in callback) == (0, 1, False)
    assert (row["page_title"], row["profile"], json.loads(row["extra"])) == (
        "长江",
        "tube/one",
        {"likes": 7},
    )
    assert row["crawled_at"]


@pytest.mark.parametrize(
    ("path", "page", "status", "cause"),
    [
        ("/gone", reply(404), -1, "HTTP 404"),
        ("/busy", reply(503), -1, "HTTP 503"),
        ("/endless", endless, -1, "larger than 10 MiB"),
        ("/slow", hang, -1, "ran out"),
        ("/plain", "<title>No video</title>", -2, "video: the page's markup shows none"),
        ("/film.mp4", typed("video/mp4", b"x"), -2, "url: leads to video/mp4"),
        ("/tube/2", "<h1>Title</h1>", -2, "likes: no match in tube/one"),
    ],
)
def test_a_failure_gives_its_cause_and_leaves_the_row(
    crawl, crawler, site, path, page, status, cause
):
    site.pages[path] = page
    callback, row = crawl(site.url + path, timeout=1 if page is hang else 0)
    assert (callback["status"], row["page_title"], row["crawled_at"]) == (status, "earlier", None)
    assert cause in callback["message"]
    assert bool(crawler.events("match.failed", callback["sessionId"])) == (status == -2)


def test_a_missing_row_or_address_gives_minus_two(crawl, crawler):
    assert "url: is not an http(s) address" in crawl("file:///etc/passwd")[0]["message"]
    callback = crawler.crawl([], videoId=2**40, dbname="videos")
    assert (callback["status"], f"has no row {2**40}" in callback["message"]) == (-2, True)
    with pytest.raises(Fault, match=r"^videoId: "):
        crawler.submit(["a" * 40], videoId=5)


def test_many_rows_make_one_job_whose_retryable_items_can_be_listed(crawler, site):
    site.pages = {"/1": MARKED_UP, "/2": reply(503), "/3": reply(404), "/4": MARKED_UP}
    crawler.command("migrate", "--db", "many")
    for n in range(1, 5):
        crawler.rows(
            "INSERT INTO video (id, url) VALUES (?, ?)", n, f"{site.url}/{n}", dbname="many"
        )
    callback = crawler.crawl([], videoId=4, videoIds=[1, 2, 3, 4, 5], dbname="many")
    assert [callback[each] for each in ("total", "stored", "failed", "retryable")] == [5, 2, 3, 1]
    assert [each.item for each in crawler.soap.results(callback["sessionId"], "retryable")] == ["2"]
    command = crawler.command("crawl", "--video", 1, "--video", 4, "--db", "many", "--json")
    summary = json.loads(command.stdout)
    assert (summary["stored"], len(summary["sessionIds"])) == (2, 1)


def test_only_migrate_alters_a_masters_own_table(crawler, site, db):
    if db.target.type == "sqlite":
        db = db.embedded_in(crawler, "own")
    site.pages["/v"] = MARKED_UP
    db.run(
        "CREATE TABLE video (id INT PRIMARY KEY, title VARCHAR(99), url VARCHAR(200), theirs INT)"
    )
    db.run(f"INSERT INTO video VALUES (7, 'mine', '{site.url}/v', 42)")
    assert crawler.soap.run(**crawler.request([], videoId=7, **db.arguments)) == -2
    assert db.tables() == {"video"}
    assert "run `infoant migrate` to add them" in crawler.soap.checkDatabase(**db.arguments).message

    assert crawler.command("migrate", "--db", db.option).returncode == 0
    assert crawler.crawl([], videoId=7, **db.arguments)["status"] == 0
    columns = video.c[
        "title", "page_title", "duration_s", "upload_date", "view_count", "tags", "extra"
    ]
    assert db.rows(sa.select(*columns, sa.column("theirs"))) == [
        ("mine", "长江 🎬", 60, date(2020, 12, 31), 5 * 10**9, "a, b", "{}", 42)
    ]


def test_the_command_line_and_the_address_guard(crawler, site):
    site.pages["/v"] = MARKED_UP
    crawler.command("migrate", "--db", "cli")
    crawler.rows("INSERT INTO video (id, url) VALUES (1, ?)", f"{site.url}/v", dbname="cli")
    refused = crawler.command("crawl", "--video", 1, "--db", "cli", crawl_private=False)
    assert (refused.returncode, "INFOANT_CRAWL_PRIVATE" in refused.stdout, site.seen) == (
        1,
        True,
        [],
    )
    assert (
        crawler.command("crawl", "--video", 1, "--db", "cli", "--server", crawler.url).stdout
        == "1 item: 1 stored\n"
    )
