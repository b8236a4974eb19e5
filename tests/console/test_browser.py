"""In headless Chromium. With INFOANT_TEST_SCREENSHOTS set to a folder, pictures go there."""

import os
import re
import signal
import subprocess

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from tests.support import program
from tests.support.service import INFOANT, environment
from tests.support.torrents import torrent, torrents, unknown_hash
from tests.support.web import hang, reply

NASTY = "<img src=x onerror=alert(1)>\"'&amp;{{7*7}}" + "W" * 200
QUIET = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        path = program("chromium", "chromium")
        page = playwright.chromium.launch(executable_path=path, args=QUIET).new_page()
        problems = []
        page.on("console", lambda message: message.type == "error" and problems.append(message))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog))
        page.on("request", lambda sent: "//127.0.0.1" in sent.url or problems.append(sent))
        expect.set_options(timeout=20_000)
        yield page
        assert problems == []


def look_at(page, name):
    """It must fit a phone, and be dark when asked."""
    for scheme, width in (("dark", 360), ("light", 1200)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width, name
        red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
        assert (int(red) < 128) == (scheme == "dark")
        if folder := os.environ.get("INFOANT_TEST_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{scheme}.png", full_page=True)


def tab_to(page, text):
    for _ in range(40):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.innerText").startswith(text):
            return
    pytest.fail(f"the keyboard does not reach {text}")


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
    tab_to(page, "Cancel this job")
    page.keyboard.press("Enter")
    expect(page.get_by_text("HTTP 503")).to_be_visible()
    look_at(page, "job")
    page.get_by_role("button", name="Retry 3 failed items").click()
    expect(page.get_by_text("3 items: 2 stored, 1 not_found")).to_be_visible()

    page.goto(service.base)
    tab_to(page, "All jobs")
    service.crawl(batch)  # the page must notice by itself, and keep the keyboard's place
    expect(page.get_by_role("img", name="8 done and 4 failed")).to_be_visible()
    expect(page.get_by_text("5 found · 2 missed · 1 fault")).to_be_visible()
    expect(page.get_by_role("link", name="All jobs")).to_be_focused()
    look_at(page, "overview")

    page.get_by_role("link", name="Movie").click()
    page.get_by_role("searchbox").fill("源")
    page.keyboard.press("Enter")
    page.wait_for_url(re.compile("q=%E6"))
    look_at(page, "search")
    page.get_by_role("link", name=NASTY).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(NASTY)
    look_at(page, "torrent")
    for control in ("Block this torrent", "Delete and block"):
        tab_to(page, control)
        page.keyboard.press("Enter")
    expect(page.get_by_text("deleted and blocked")).to_be_visible()


def test_the_demo_can_be_kept_running(tmp_path):
    command, env = [*INFOANT, "demo", "--keep"], environment(tmp_path, TMPDIR=tmp_path)
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            url = next(line for line in demo.stdout if "The console" in line).split()[4]
            assert "Big.Buck.Bunny" in requests.get(f"{url}search?q=bunny").text
        finally:
            demo.send_signal(signal.SIGTERM)
    assert (demo.returncode, list(tmp_path.iterdir())) == (0, [])
