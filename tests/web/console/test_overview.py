import time

import pytest
import requests

from infoant.net.stats import is_failing
from tests.support import wait_for
from tests.support.console import Visitor
from tests.support.torrents import torrent, torrents, unknown_hash
from tests.support.web import hang, redirect, reply, typed


@pytest.mark.parametrize(
    ("recent", "expected"),
    [
        ("", False),
        ("m" * 30, False),
        ("ffxffffmff", False),
        ("foofofooo" * 3, False),  # it answers misses with a page
        ("x" * 22 + "f" * 8, False),
        ("o", True),
        ("o" * 27 + "f", True),
        ("fx" * 14 + "ff", True),
        ("f" * 20 + "o" * 10, True),
        ("f" * 29 + "s", True),
    ],
)
def test_a_source_is_judged_by_its_latest_answers(recent, expected):
    assert is_failing(recent) == expected


def test_broken_caches_show_their_cause_in_the_console_the_log_and_the_metrics(
    serve, cache, web, stack
):
    forbidding, parked, silent = web(reply(403)), web(typed("text/html", b"<p>For sale")), web(hang)
    urls = [f"{forbidding.url}/a", f"{forbidding.url}/b", parked.url]
    caches = [*(f"{each}/{{hash}}" for each in urls), cache.template, f"{silent.url}/{{hash}}"]
    service = serve(workers=1, caches=",".join(caches))
    service.ledger("INSERT INTO source VALUES ('removed.example', 1e12, '', 0, 'f')")
    service.submit([*cache.add(*torrents(5)), torrent().hash])
    page = wait_for(lambda: "no answer for" in (now := Visitor(service).get("/")).words and now, 30)
    rows = [
        " ".join(each.text_content().split())
        for each in page.tree.xpath("//section[div/h2='Sources']//li")
    ]
    endings = ["HTTP 403 Failing", "HTTP 403 Failing", "Failing", "Answering", " s Failing"]
    assert [row[-len(end) :] for row, end in zip(rows, endings, strict=True)] == endings
    metrics = requests.get(f"{service.base}/metrics").text.splitlines()
    failing = [line[-3:] for line in metrics if line.startswith("infoant_source_failing")]
    assert failing == ["1.0", "1.0", "1.0", "0.0", "1.0"]
    wait_for(lambda: len(service.events("source.failing")) == 4)


def test_a_watch_runs_now_once_and_demand_is_shown(serve, cache, tmp_path):
    (tmp_path / "log.txt").write_text(f"{cache.add(torrent())[0]}\n")
    (tmp_path / "infoant.toml").write_text(
        '[[watch]]\nname = "log"\nhashes = "log.txt"\nevery = "1d"\n'
    )
    visitor = Visitor(service := serve(workers=1))
    wait_for(lambda: service.events("job.succeeded"))
    service.rows("INSERT INTO demand VALUES (date('now'), 'NL', 'movie', 1234)")
    page = visitor.showing("/", "NL 1,234")
    visitor.send(page, "/watches/run")
    wait_for(lambda: service.ledger("SELECT 1 FROM schedule WHERE fence = 2 AND ended_at"))
    assert "This form was sent before" in visitor.send(page, "/watches/run").words
    assert service.ledger("SELECT fence, requested_at FROM schedule WHERE name = 'log'") == [
        {"fence": 2, "requested_at": None}
    ]


def state_of_the_source(page):
    return page.tree.xpath("string(//section[@id='sources']//span[contains(@class, 'pill')])")


def test_a_cache_that_hangs_past_each_deadline_is_not_green(serve, cache):
    service = serve(workers=1)
    visitor = Visitor(service)
    service.crawl(cache.add(torrent()))
    visitor.showing("/", "Answering")
    [slow] = cache.add(torrent())
    cache.script[slow].append(hang)
    assert service.crawl([slow], timeout=2)["status"] == -1
    page = visitor.showing("/", "1 fault")
    assert state_of_the_source(page) == "Last try failed"
    assert "it had not answered by a job's deadline" in page.words


@pytest.mark.parametrize(
    ("answer", "state"), [(redirect("/"), "Failing"), (reply(404), "No torrent lately")]
)
def test_a_cache_that_has_given_no_torrent_is_not_green(serve, web, answer, state):
    service = serve(workers=1, caches=f"{web(answer).url}/{{hash}}", retries=0)
    service.submit([unknown_hash() for _ in range(3)])
    assert state_of_the_source(Visitor(service).showing("/", "last asked")) == state


def test_a_cache_that_begins_to_redirect_home_is_green_no_longer(serve, cache):
    service = serve(workers=1)
    visitor = Visitor(service)
    service.crawl(cache.add(*torrents(10)))
    visitor.showing("/", "Answering")
    cache.always = redirect("/")
    assert service.crawl([unknown_hash()])["status"] == -1
    page = visitor.showing("/", "it is giving no torrents")
    assert state_of_the_source(page) == "Last try failed"


def test_a_master_sees_only_its_own_work(serve, cache):
    service = serve(workers=1, tokens="ann:secret-a,bob:secret-b")
    ann, bob = (Visitor(service, login) for login in (("ann", "secret-a"), ("bob", "secret-b")))
    slow = cache.add(*torrents(3))
    cache.script |= {each: [hang] for each in slow}
    ann.send(ann.get("/submit"), "/submit", hashes="\n".join(slow))
    assert "Items waiting3" in ann.get("/").words
    words = bob.get("/").words
    assert ("Unfinished jobs0" in words, "Items waiting0" in words) == (True, True)
    assert "Throughput" not in words


def test_a_cancelled_job_is_no_fault_of_its_cache(serve, cache):
    service, [slow] = serve(workers=1), cache.add(torrent())
    cache.script[slow].append(hang)
    session_id = service.submit([slow])
    wait_for(lambda: cache.seen and time.time() > cache.seen[0].at + 1)
    service.soap.cancel(session_id)
    service.receiver.wait(session_id)
    service.crawl(cache.add(torrent()))
    assert "1 found · 0 missed · 0 faults" in Visitor(service).showing("/", "1 found").words
