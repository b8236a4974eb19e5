import email
import json
import logging
import time

import pytest
import yaml
from aiosmtpd.controller import Controller

from infoant.core import events
from tests.support import PROJECT, free_port, wait_for
from tests.support.service import elements, envelope, infoant
from tests.support.torrents import torrent, unknown_hash
from tests.support.web import hang, reply

LEVELS = {
    "DEBUG": "job.started fetch.succeeded match.succeeded store.sql store.finished",
    "INFO": "soap.called db.pool db.connected fetch.started match.started store.started "
    "job.succeeded",
    "WARNING": "auth.failed fetch.timeout fetch.error",
    "ERROR": "db.connect_failed fetch.failed match.failed store.failed",
}
REFUSE_ONE = """CREATE TRIGGER picky BEFORE INSERT ON torrent WHEN new.raw_name = 'refused'
BEGIN SELECT RAISE(ABORT, 'not this one'); END"""


def logging_yaml(folder, notify, **handlers):
    config = yaml.safe_load((PROJECT / "logging.yaml").read_text())
    for name, options in handlers.items():
        config["handlers"].setdefault(name, {}).update(options)
    config["loggers"]["infoant.notify"]["handlers"] = notify
    (folder / "logging.yaml").write_text(yaml.safe_dump(config))
    return folder / "logging.yaml"


def test_each_event_is_logged_at_its_level_and_the_errors_notify(serve, cache, tmp_path):
    notes = {"class": "logging.FileHandler", "filename": str(tmp_path / "notes")}
    config = logging_yaml(tmp_path, ["notes"], notes=notes)
    service = serve(log_level="debug", logging=config, fetch_timeout=0.5, retries=1)
    good = service.crawl(cache.add(torrent(b"caf\xe9")))["sessionId"]
    service.rows(REFUSE_ONE)
    batch = cache.add(torrent(), torrent(info={"name": None}), torrent("refused"))
    cache.script[batch[0]] = [hang, reply(503)]
    bad = service.crawl(batch)["sessionId"]
    service.soap.run(**service.request(["x"], dbip="127.0.0.1", dbport=free_port(), dbpw="hush"))
    service.post(envelope("run", elements(sessionId=1)), headers={"X-Forwarded-For": "192.0.2.1"})

    for level, names in LEVELS.items():
        for name in names.split():
            assert {each for each, _ in service.events(name)} == {level}, name
    noted = {line.split()[0] for line in (tmp_path / "notes").read_text().splitlines()}
    assert noted == set(LEVELS["ERROR"].split())

    for session_id, name, content in [
        (good, "soap.called", "ip=127.0.0.1"),
        (good, "soap.called", 'infohashes="1 ['),
        (good, "fetch.started", f"url={cache.url} infohash="),
        (good, "match.undecodable", "neither UTF-8"),
        (good, "store.sql", "INSERT INTO torrent "),
        (good, "job.succeeded", "1 stored"),
        (bad, "fetch.timeout", "retry=0"),
        (bad, "fetch.error", "HTTP 503"),
        (bad, "match.failed", 'field=name cause="is missing"'),
        (bad, "store.failed", 'cause="not this one" statement="INSERT INTO torrent '),
        (None, "soap.called", "dbpw=***"),
    ]:
        assert any(content in rest for _, rest in service.events(name, session_id)), (name, content)
    assert "hush" not in service.log


def test_plain_misses_are_one_line_a_job(service):
    session_id = service.crawl([unknown_hash() for _ in range(30)])["sessionId"]
    [(_, line)] = wait_for(lambda: service.events("fetch.failed", session_id))
    assert "notFound=30" in line


def test_a_burst_from_all_workers_is_one_mail_and_one_web_hook(serve, cache, web, stack, tmp_path):
    mails = []

    class Mailbox:
        async def handle_DATA(self, _server, _session, message):
            mails.append(email.message_from_bytes(message.content))
            return "250 OK"

    smtp, hook = Controller(Mailbox(), hostname="127.0.0.1", port=free_port()), web(reply())
    smtp.start()
    stack.callback(smtp.stop)
    routes = {"mail": {"mailhost": ["127.0.0.1", smtp.port]}, "webhook": {"url": hook.url}}
    service = serve(logging=logging_yaml(tmp_path, ["mail", "webhook"], **routes))
    service.crawl(cache.add(*(torrent(info={"name": None}) for _ in range(700))))
    wait_for(lambda: mails and hook.seen)
    time.sleep(1)

    [mail], [post] = mails, hook.seen
    for text in (mail.get_payload(decode=True).decode(), json.loads(post.body)["text"]):
        assert "700 events (700 match.failed)" in text
        assert "650 more" in text


@pytest.mark.parametrize(
    "text", ["a\nINFO forged", "a\r\x1b[2J", "a\u2028b\x85", 'x" status=0', "\ud800"]
)
def test_outside_text_cannot_forge_a_line_or_a_field(caplog, text):
    with caplog.at_level(logging.INFO, "infoant"):
        events.fetch_started(url=text)
    [message] = caplog.messages
    assert message.isprintable()
    assert json.loads(message.removeprefix("fetch.started url=")) == text


def test_a_broken_logging_file_stops_start_up(tmp_path):
    (tmp_path / "bad.yaml").write_text("version: 1\nhandlers: [\n credentials: hush: x")
    result = infoant(tmp_path, "serve", logging="bad.yaml")
    assert result.returncode == 2
    assert "INFOANT_LOGGING" in result.stderr
    assert "hush" not in result.stderr
