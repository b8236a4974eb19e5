"""In headless Chromium."""

import json
import re
import signal
import subprocess
import threading

import pytest
import requests
from playwright.sync_api import expect

from tests.support import wait_for
from tests.support.console import look_at
from tests.support.service import INFOANT, environment
from tests.support.torrents import torrent, torrents, unknown_hash
from tests.support.web import hang, reply

NASTY = "<img src=x onerror=alert(1)>\"'&amp;{{7*7}}" + "W" * 200


def tab_to(page, text):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.innerText").startswith(text):
            return
    pytest.fail(f"the keyboard does not reach {text}")


def ignores_the_pointer(button):
    """Whether it does so for a moment after its page has come up, however long ago that was."""
    return button.evaluate("node => getComputedStyle(node).animationName") == "settling"


@pytest.mark.both_modes  # a cluster has its ledger and its catalogue in PostgreSQL
def test_an_operators_day_from_an_empty_service(serve, cache, page):
    service = serve(workers=1, retries=0)
    for path, words in (("", "No jobs yet"), ("jobs", "No jobs"), ("search", "is empty")):
        page.goto(f"{service.base}/{path}")
        expect(page.get_by_text(words)).to_be_visible()
        look_at(page, f"empty-{path}")

    nasty = torrent(NASTY, [(f"{NASTY}/{NASTY}.mkv", 5), ("长江/源头.mkv", 9)])
    *batch, stuck, broken = cache.add(nasty, *torrents(4))
    cache.script[stuck].append(hang)
    cache.script[broken].append(reply(503))
    tab_to(page, "Submit")
    page.keyboard.press("Enter")
    page.get_by_label("Hashes or magnet links").fill(
        "\n".join([*batch, stuck, broken, unknown_hash()])
    )
    look_at(page, "submit")
    tab_to(page, "Start the job")
    page.keyboard.press("Enter")
    expect(page.get_by_role("progressbar")).to_have_attribute("aria-valuenow", "5")
    first_url = page.url
    page.go_back()
    expect(page.get_by_label("Hashes or magnet links")).to_have_value(re.compile(stuck))
    page.get_by_role("button", name="Start the job").click()
    expect(page).to_have_url(first_url)
    tab_to(page, "Cancel this job")
    page.keyboard.press("Enter")
    expect(page.get_by_text("HTTP 503").first).to_be_visible()
    look_at(page, "job")
    page.get_by_role("button", name="Retry 3 items").dblclick()
    expect(page.get_by_text("3 items: 2 stored, 1 not found")).to_be_visible()
    page.get_by_role("link", name="An earlier job").click()
    expect(page.get_by_role("link", name="See the retry")).to_be_visible()

    page.goto(service.base)
    tab_to(page, "All jobs")
    service.crawl(batch)  # the page must notice by itself, and keep the keyboard's place
    expect(page.get_by_role("img", name="8 done and 3 failed")).to_be_visible()
    expect(page.get_by_text("5 found · 2 missed · 1 fault")).to_be_visible()
    expect(page.get_by_role("link", name="All jobs")).to_be_focused()
    look_at(page, "overview")

    page.get_by_role("link", name="Movie").click()
    page.get_by_role("searchbox").fill("源")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("q=%E6"))
    look_at(page, "search")
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert nasty.hash in page.evaluate("navigator.clipboard.readText()")
    page.get_by_role("link", name=NASTY).click()
    expect(page.locator("mark")).to_have_text("源头.mkv")
    expect(page.get_by_role("heading", level=1)).to_have_text(NASTY)
    look_at(page, "torrent")
    for control in ("Block this torrent", "Delete and block"):
        tab_to(page, control)
        page.keyboard.press("Enter")
    expect(page.get_by_text("deleted and blocked")).to_contain_text(NASTY[:50])
    expect(page.get_by_role("searchbox")).to_have_value("源")
    page.reload()
    expect(page.get_by_text("deleted and blocked")).to_have_count(0)

    page.get_by_role("searchbox").fill(
        f"magnet:?xt=urn:btih:{nasty.hash}" + "&tr=udp://a.b:1" * 999
    )
    page.keyboard.press("Enter")
    expect(page.get_by_text("That torrent is blocked")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("源")
    page.get_by_role("link", name="Blocks").click()
    expect(page.get_by_text(NASTY[:50])).to_be_visible()
    look_at(page, "blocks")
    page.get_by_role("button", name="Lift").click()
    page.get_by_role("button", name="Fetch it again").click()
    expect(page.get_by_text("1 item: 1 stored")).to_be_visible()


def test_a_refresh_keeps_elements_selection_and_typing_and_a_phone_has_actions_first(
    serve, cache, web, page
):
    service = serve(workers=1)
    address = web(reply(503)).url.replace("://", "://me:secret@")
    service.submit([unknown_hash() for _ in range(60)], callbackAddr=address)
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(f"{service.base}/jobs/1")
    (user := page.get_by_label("Callback user")).fill("typed")
    page.get_by_label("Call the master back").uncheck()
    kept = [
        page.get_by_role(*each[:1], name=each[1]).element_handle()
        for each in (("link", "Next"), ("button", "Resend"))
    ]
    page.locator("#standing code").select_text()
    attempts = page.locator("#callback li").count()
    expect(page.get_by_text(f"Attempt {attempts + 1},")).to_be_visible()
    assert [each.evaluate("node => node.isConnected") for each in kept] == [True, True]
    assert len(page.evaluate("getSelection().toString()")) == 36
    expect(user).to_have_value("typed")
    expect(page.get_by_label("Call the master back")).not_to_be_checked()
    assert kept[1].bounding_box()["y"] < page.locator("#items").bounding_box()["y"]


def test_a_watch_is_run_from_the_overview_and_an_empty_search_says_why(
    serve, cache, web, page, tmp_path
):
    first, second = cache.add(*torrents(2))
    (log := tmp_path / "log.txt").write_text(f"{first}\n")
    watches = json.dumps([{"name": "logs", "hashes": str(log), "every": "1d"}])
    service = serve(
        workers=1, watch=watches, caches=f"{web(reply(403)).url}/{{hash}},{cache.template}"
    )
    wait_for(lambda: service.events("job.succeeded"))
    service.rows("INSERT INTO demand VALUES (date('now'), 'NL', 'movie', 1234)")
    wait_for(lambda: service.ledger("SELECT 1 FROM schedule WHERE name = 'logs' AND ended_at"))
    log.write_text(f"{first}\n{second}\n")

    page.goto(service.base)
    page.get_by_role("button", name="Run now").click()
    sources = page.locator("#sources").get_by_role("listitem")
    expect(sources).to_contain_text(["HTTP 403", "2 found"])
    expect(sources.locator(".pill")).to_have_text(["Failing", "Answering"])
    expect(page.get_by_role("listitem").filter(has_text="NL")).to_contain_text("1,234")
    look_at(page, "watches")

    page.goto(f"{service.base}/search")
    page.get_by_text("Filters and order").click()
    page.get_by_label("At most").fill("700")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("700 means 700 bytes")
    expect(page.get_by_label("At most")).to_have_value("700")


def test_a_running_jobs_list_keeps_its_tab_when_the_first_item_fails(serve, cache, page):
    service = serve(workers=1, retries=0)
    stuck, late, *others = cache.add(*torrents(60))
    released = threading.Event()
    cache.script[stuck].append(hang)
    cache.script[late].append(lambda handler: (released.wait(30), reply(404)(handler)))
    service.submit([stuck, late, *others])
    page.goto(f"{service.base}/jobs/1")
    released.set()
    expect(page.get_by_role("link", name="Failed 1")).to_be_visible()
    expect(page.get_by_role("link", name="All 60")).to_have_attribute("aria-current", "true")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("Page 2")).to_be_visible()
    expect(page.locator("#items li")).to_have_count(10)


@pytest.mark.parametrize("has_scripts", [True, False])
def test_a_slow_double_click_lifts_one_block_and_that_can_be_undone(serve, browser, has_scripts):
    service = serve(workers=1)
    service.command("block", "--yes", *(unknown_hash() for _ in range(30)))
    count = "SELECT count(*) AS blocks FROM infoant_block"
    with browser.new_context(java_script_enabled=has_scripts) as context:
        page = context.new_page()
        page.goto(f"{service.base}/blocks")
        row = page.get_by_role("listitem").nth(20 if has_scripts else 1)
        row.scroll_into_view_if_needed()
        button = row.get_by_role("button").bounding_box()
        before = row.bounding_box()
        page.mouse.click(button["x"] + 9, button["y"] + 9)
        expect(page.get_by_text("Lifted the block of")).to_be_visible()
        if has_scripts:
            page.mouse.click(button["x"] + 9, button["y"] + 9)
        else:  # The next row has moved up.
            assert ignores_the_pointer(row.get_by_role("button"))
        assert row.bounding_box() == before
        assert service.rows(count) == [{"blocks": 29}]
        page.get_by_role("button", name="Undo").press("Enter")
        expect(page.get_by_text("Put the block of")).to_be_visible()
        assert service.rows(count) == [{"blocks": 30}]


def test_a_slow_double_click_resends_one_callback(serve, page):
    service = serve(workers=1)
    service.crawl(["x"])
    page.goto(f"{service.base}/jobs/1")
    expect(page.get_by_text("Acknowledged")).to_be_visible()
    page.get_by_role("button", name="Resend").click()
    expect(page.get_by_text("Queued the callback again")).to_be_visible()
    assert ignores_the_pointer(page.get_by_role("button", name="Resend"))


def test_a_preview_is_paged_and_can_be_cancelled(serve, cache, page):
    service = serve(workers=1)
    service.crawl(cache.add(*(torrent(f"spam {n}") for n in range(55))))
    page.goto(f"{service.base}/blocks")
    page.get_by_label("Or a keyword").fill("spam")
    page.get_by_role("button", name="Block").click()
    expect(page.get_by_role("listitem")).to_have_count(50)
    look_at(page, "preview")
    page.get_by_role("button", name="Next").click()
    expect(page.get_by_role("listitem")).to_have_count(5)
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_text("Nothing is blocked")).to_be_visible()
    expect(page.get_by_label("Or a keyword")).to_have_value("spam")
    assert service.rows("SELECT count(*) AS kept FROM torrent") == [{"kept": 55}]

    page.goto(f"{service.base}/search?q=spam")
    page.get_by_role("button", name="Prune these matches").click()
    page.get_by_role("button", name="Next").click()
    page.get_by_role("button", name="Delete them").dblclick()
    expect(page.get_by_role("status")).to_contain_text("Deleted 55 torrents")
    look_at(page, "pruned")


def test_a_phone_shows_whole_names_the_results_and_the_matched_file(serve, cache, page):
    name = (
        "The.Long.Running.Series.With.A.Subtitle.S01E01.1080p.AMZN.WEB-DL.DDP5.1.Atmos.H.264-GROUP"
    )
    files = [*((f"extras/part {n}.mkv", 2**23) for n in range(190)), ("zebra.mkv", 2**23)]
    service = serve(workers=1)
    assert service.crawl(cache.add(torrent(name, files)))["message"] == "1 item: 1 stored"
    page.set_viewport_size({"width": 320, "height": 640})

    def is_whole(locator):
        return locator.evaluate("node => node.scrollHeight <= node.offsetHeight + 2")

    page.goto(f"{service.base}/search?q=zebra&min_size=1G")
    expect(page.get_by_text("At least: 1G")).to_be_visible()
    result = page.get_by_role("link", name=name)
    expect(result).to_be_in_viewport(ratio=1)
    assert is_whole(result)
    menu = page.get_by_role("navigation", name="Main").get_by_role("link").all()
    assert len({each.bounding_box()["height"] for each in menu}) == 1
    assert menu[0].bounding_box()["height"] < 60
    result.click()
    assert is_whole(page.get_by_role("heading", name=name))
    expect(page.locator("mark")).to_be_in_viewport()


def test_a_browser_signs_in_and_out(serve, page):
    service = serve(tokens="ann:secret-a,ops:secret-o", operators="ops", workers=1)

    def sign_in(name, token):
        page.get_by_label("Name").fill(name)
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")

    page.goto(f"{service.base}/jobs?state=failed")
    look_at(page, "sign-in")
    sign_in("ann", "secret-a")
    expect(page.get_by_role("alert")).to_contain_text("not in INFOANT_OPERATORS")
    sign_in("ops", "secret-o")
    expect(page.get_by_text("Signed in as ops")).to_be_visible()
    assert page.url.endswith("/jobs?state=failed")
    look_at(page, "jobs")
    service.ledger("UPDATE sign_in SET ends_at = 0")  # the open page notices
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

    sign_in("ops", "secret-o")
    expect(page.get_by_text("Signed in as ops")).to_be_visible()
    cookies = {each["name"]: each["value"] for each in page.context.cookies()}
    assert requests.get(f"{service.base}/api/v1/search", cookies=cookies).status_code == 200
    assert requests.get(f"{service.base}/metrics", cookies=cookies).status_code == 401
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert requests.get(service.base, cookies=cookies).status_code == 401
    assert "secret-" not in service.log


def test_the_demo_can_be_kept_running(tmp_path):
    command, env = [*INFOANT, "demo", "--keep"], environment(tmp_path, TMPDIR=tmp_path)
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(line for line in demo.stdout if "The console" in line).split()[4]
            assert "Big.Buck.Bunny" in requests.get(f"{url}search?q=bunny").text
        finally:
            demo.send_signal(signal.SIGTERM)
    assert (demo.returncode, list(tmp_path.iterdir())) == (0, [])
