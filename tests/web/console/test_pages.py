import pytest

from tests.support import wait_for
from tests.support.console import Visitor
from tests.support.databases import PASSWORD, new_name
from tests.support.torrents import hashes, torrent, torrents, unknown_hash
from tests.support.web import Site, reply


def finished(visitor, page):
    return visitor.showing(page.url, "Took")


def called_back(visitor, session_id):
    return wait_for(lambda: "Acknowledged" in (now := visitor.job(session_id)).words and now)


def test_pasted_hashes_and_a_file_become_one_job(service, visitor):
    pasted, filed = service.cache.add(*torrents(2))
    file = {"file": ("export.csv", f"name;hash\r\nx;{filed}\r\n".encode("utf-16"))}
    text = f"my list\nmagnet:?xt=urn:btih:{pasted}&dn=a b\n{pasted.upper()}"
    page = visitor.send(visitor.get("/submit"), "/submit", hashes=text, files=file)
    page = finished(visitor, page)
    assert "3 items: 2 stored, 1 invalid" in page.words
    assert "the pasted text, line 1: my list" in page.words
    assert "1 repeat of a hash" in page.words


@pytest.mark.parametrize(
    ("text", "content", "message"),
    [
        ("", None, "paste some hashes"),
        ("abc" * 13, None, "line 1 has 39 hex digits"),
        ("keep me", None, "pasted text holds no infohash"),
        ("keep me", b"PK\x03\x04", "it is a spreadsheet"),
    ],
)
def test_a_bad_submission_says_why_and_keeps_the_text(visitor, text, content, message):
    files = content and {"file": ("list.xlsx", content)}
    page = visitor.send(visitor.get("/submit"), "/submit", hashes=text, files=files)
    assert (page.status_code, page.tree.forms[0].fields["hashes"]) == (400, text)
    assert message in page.words


def test_retrying_takes_the_failed_items_and_calls_the_master_back(service, visitor):
    early, late = torrents(2)
    service.cache.add(early)
    session_id = service.crawl(hashes([early, late]))["sessionId"]
    page = called_back(visitor, session_id)
    assert late.hash in page.words
    assert "HTTP 404" in page.words
    service.cache.add(late)
    visitor.send(page, "/retry")
    second = service.receiver.wait(session_id, nth=2)
    assert (second["status"], second["total"], second["stored"]) == (0, 1, 1)
    assert "1 item: 1 stored" in visitor.send(page, "/retry", call_back=None).words  # the same
    assert service.rows("SELECT hits FROM torrent WHERE infohash = ?", late.hash) == [{"hits": 1}]


def test_a_retrys_callback_cannot_overtake_the_first(service, visitor, web):
    session_id = service.submit([unknown_hash()], callbackAddr=web(reply(503)).url)
    page = wait_for(lambda: "HTTP 503" in (now := visitor.job(session_id)).words and now)
    assert "call_back" not in dict(page.tree.forms[0].form_values())
    refused = visitor.send(page, "/retry", call_back="on")
    assert "or retry without calling the master back" in refused.words


def test_retrying_asks_for_the_database_password_again(service, visitor, database_servers):
    late = torrent()
    with database_servers("postgresql").database() as db:
        page = called_back(visitor, service.crawl([late.hash], **db.arguments)["sessionId"])
        service.cache.add(late)
        refused = visitor.send(page, "/retry", password="a wrong guess")
        assert "password authentication failed" in refused.words
        unticked = visitor.send(page, "/retry", password="a wrong guess", call_back=None)
        assert not unticked.tree.xpath("//input[@name='call_back'][@checked]")
        assert "a wrong guess" not in refused.text + service.log
        assert (
            "1 stored" in finished(visitor, visitor.send(page, "/retry", password=PASSWORD)).words
        )
        assert db.rows("SELECT infohash FROM torrent") == [(late.hash,)]


def test_a_failed_page_is_retried_at_its_depth(serve, stack):
    site, found = stack.enter_context(Site({"/": '<a href="/b">b</a>'})), torrent()
    service = serve(crawl_private=True, workers=1)
    request = service.request([], startUrls=[site.url], maxDepth=1, maxPages=0)
    del request["infohashes"]
    service.soap.discover(**request)
    assert service.receiver.wait(request["sessionId"])["pagesFailed"] == 1
    site.pages |= {"/b": '<a href="/c">c</a><a href="t.torrent">t</a>'}
    site.pages |= {"/t.torrent": reply(200, found.data)}
    visitor = Visitor(service)
    visitor.send(called_back(visitor, request["sessionId"]), "/retry")
    assert service.receiver.wait(request["sessionId"], nth=2)["stored"] == 1
    assert site.paths == ["/", "/b", "/b", "/t.torrent"]


def test_attempts_are_listed_and_a_resent_callback_needs_its_login(service, visitor, receiver):
    receiver.script.append(reply(500))
    address = receiver.url.replace("://", "://me:p%40ss@")
    session_id = service.submit([unknown_hash()], callbackAddr=address)
    page = called_back(visitor, session_id)
    assert "HTTP 500" in page.words
    assert "p%40ss" not in page.text
    assert "give them again" in visitor.send(page, "/resend").words
    visitor.send(page, "/resend", callback_user="me", callback_password="p@ss")
    attempts = visitor.showing(page.url, "Attempt 3").tree.xpath("//section[@id='callback']//li")
    assert [each.text_content().split(",")[0][-1] for each in attempts] == ["3", "2", "1"]
    again = visitor.send(page, "/resend", callback_user="me", callback_password="p@ss")
    assert "Callback Delivered" in again.words  # the same form does not send it a third time
    assert "This form was sent before" in again.words
    assert {each.headers["Authorization"] for each in receiver.seen} == {"Basic bWU6cEBzcw=="}


def test_a_torrent_is_found_shown_and_blocked(service, visitor):
    word = new_name()
    doomed = torrent(f"{word} set", [("a/b/one.mkv", 2048), ("two.srt", 1)])
    service.crawl(service.cache.add(doomed))
    assert doomed.hash not in visitor.get(f"/search?q={word}&category=book").words
    [link] = visitor.get(f"/search?q={word}&min_size=2k").tree.xpath("//li//a[bdi]/@href")
    page = visitor.get(link)
    assert page.tree.xpath("//details//details//li/bdi/text()") == ["one.mkv"]
    assert page.tree.xpath(f"//a[starts-with(@href, 'magnet:?xt=urn:btih:{doomed.hash}')]")
    for each in visitor.send_twice(page, "/block"):
        assert f"“{word} set” is deleted and blocked" in each.words
    assert "That torrent is blocked" in visitor.get(link).words
    assert service.crawl([doomed.hash])["skipped"] == 1


def test_results_are_paged(service, visitor):
    word = new_name()
    service.crawl(service.cache.add(*(torrent(f"{word} {n}") for n in range(21))))
    first = visitor.get(f"/search?q={word}")
    second = visitor.get("/search" + first.tree.xpath("//a[@rel='next']/@href")[0])
    assert len({*first.tree.xpath("//bdi/text()"), *second.tree.xpath("//bdi/text()")}) == 21
    assert not second.tree.xpath("//a[@rel='next']")


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/search?min_size=lots", 400, "is not a size"),
        ("/search?q=%00%22-&page=99999999999999999999", 200, "Nothing found"),
        ("/search?min_size=2G&max_size=1G", 200, "Nothing can be at least 2.0 GiB and at most 1.0"),
        ("/search?max_size=700", 200, "700 means 700 bytes"),
        ("/search?q=magnet:?xt=urn:btih:08ada5a7", 200, "may have been cut short"),
        ("/search?q=" + "a1" * 20, 200, "not in the catalogue. Fetch it"),
        pytest.param("/search?q=magnet:?" + "tr=a" * 3000, 414, "cut it at its first &", id="414"),
        ("/jobs?page=99", 200, "There is no page 99"),
        ("/jobs?q=%00" + "9" * 30, 200, "No job matches"),
        ("/jobs?state=odd", 400, "must be empty or one of"),
        ("/jobs/99999999999999999999", 404, "Nothing is here"),
        ("/jobs/999999", 404, "no such job"),
        ("/torrents/xyz", 404, "not in the catalogue"),
        ("/jobs/1/cancel", 405, "not allowed"),
    ],
)
def test_a_bad_address_gets_a_page_that_says_why(visitor, path, status, message):
    page = visitor.get(path)
    assert (page.status_code, message in page.words) == (status, True)


def test_the_console_uses_the_operators_database(serve, cache, database_servers):
    with database_servers("postgresql").database() as db:
        service = serve(console_db=db.option, db_hosts="db.example.org", workers=1)
        visitor, [infohash] = Visitor(service), cache.add(torrent("ours.mkv"))
        assert "Nothing is stored" in visitor.get("/").words
        finished(visitor, visitor.send(visitor.get("/submit"), "/submit", hashes=infohash))
        page = visitor.get("/search?q=ours")
        assert infohash in page.words
        assert "w%40rd" not in page.text + service.log
