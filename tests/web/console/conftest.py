import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import program
from tests.support.console import Visitor

QUIET = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@pytest.fixture
def visitor(service):
    return Visitor(service)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = program("chromium", "chromium")
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    """It fails the test on a script's error, a dialog, or a request to another host."""
    page, problems = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), []

    def note(message):
        if message.type == "error" and "status of 40" not in message.text:  # a refused form
            problems.append(message)

    page.on("console", note)
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog))
    page.on("request", lambda sent: "//127.0.0.1" in sent.url or problems.append(sent))
    expect.set_options(timeout=20_000)
    yield page
    page.close()
    assert problems == []
