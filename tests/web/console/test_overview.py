import pytest
import requests

from infoant.net.stats import is_failing
from tests.support import wait_for
from tests.support.console import Visitor
from tests.support.torrents import torrent, torrents
from tests.support.web import hang, reply, typed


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
    visitor.send(page, "/watches/run")
    assert service.ledger("SELECT fence, requested_at FROM schedule WHERE name = 'log'") == [
        {"fence": 2, "requested_at": None}
    ]
