"""Uses the console as a browser without scripts does."""

from urllib.parse import urljoin

import requests
from lxml import html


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

    def job(self, session_id):
        [link] = self.get("/jobs").tree.xpath(f"(//a[.='Session {session_id}'])[1]/@href")
        return self.get(link)

    def _read(self, reply):
        reply.tree = html.fromstring(reply.text)
        reply.words = " ".join(reply.tree.text_content().split())
        return reply
