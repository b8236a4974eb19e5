"""Uses the console as a browser without scripts does, and looks at it in a real one."""

import os
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin

import requests
from lxml import html

from tests.support import wait_for


class Visitor:
    def __init__(self, service, auth=None):
        self.base, self.auth = service.base, auth

    def get(self, path, **options):
        return self._read(requests.get(self.base + path, auth=self.auth, timeout=30, **options))

    def send(self, page, action, *, files=None, headers=None, **values):
        """Sends the form whose action ends so. A value of None leaves its field out."""
        [form] = [
            each
            for each in page.tree.forms
            if each.method == "POST" and urljoin(page.url, each.action).endswith(action)
        ]
        assert values.keys() <= set(form.inputs.keys())
        reply = requests.post(
            urljoin(page.url, form.action),
            data=dict(form.form_values()) | values,
            files=files,
            headers=headers,
            auth=self.auth,
            timeout=30,
        )
        return self._read(reply)

    def send_twice(self, page, action, **values):
        """At once, as by a double click."""
        with ThreadPoolExecutor() as threads:
            return list(threads.map(lambda _: self.send(page, action, **values), range(2)))

    def showing(self, path, words):
        """The page, once it has these words."""
        path = path.removeprefix(self.base)
        return wait_for(lambda: words in (now := self.get(path)).words and now)

    def job(self, session_id):
        [link] = self.get("/jobs").tree.xpath(f"(//a[.='Session {session_id}'])[1]/@href")
        return self.get(link)

    def _read(self, reply):
        reply.tree = html.fromstring(reply.text)
        reply.words = " ".join(reply.tree.text_content().split())
        return reply


def look_at(page, name):
    """It must fit a phone, and be dark when asked.

    With INFOANT_TEST_SCREENSHOTS set to a folder, pictures go there.
    """
    for scheme, width in (("dark", 320), ("light", 1200)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width, name
        red = page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]")
        assert (int(red) < 128) == (scheme == "dark")
        if folder := os.environ.get("INFOANT_TEST_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{scheme}.png", full_page=True)
