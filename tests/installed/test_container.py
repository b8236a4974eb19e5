"""Runs the commands of Dockerfile and compose.yaml with their settings, outside a container."""

import json
import re
import subprocess
import sys

import requests
import yaml

from tests.support import PROJECT, free_port, wait_for
from tests.support.cluster import Redis
from tests.support.service import Process, environment, infoant
from tests.support.torrents import torrents

DOCKERFILE = (PROJECT / "Dockerfile").read_text()
COMMAND, HEALTH_CHECK = (
    json.loads(re.search(rf"^{start}CMD (.*)", DOCKERFILE, re.MULTILINE)[1]) for start in ("", " +")
)


def image_settings(folder, port):
    settings = dict(re.findall(r"^ENV (INFOANT_\w+)=(.*)", DOCKERFILE, re.MULTILINE))
    assert settings["INFOANT_DATA_DIR"] in re.findall(r"^VOLUME (.*)", DOCKERFILE, re.MULTILINE)
    bind = settings["INFOANT_BIND"].replace("0.0.0.0:8710", f"127.0.0.1:{port}")
    return settings | {"INFOANT_DATA_DIR": folder / "data", "INFOANT_BIND": bind}


def health(folder, settings):
    command, env = [sys.executable, *HEALTH_CHECK[1:]], environment(folder, **settings)
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_the_image_serves_and_checks_its_health(tmp_path, stack):
    settings = image_settings(tmp_path, free_port()) | {"workers": 3}
    before = health(tmp_path, settings)
    assert (before.returncode, "refused" in before.stderr) == (1, True)
    assert health(tmp_path, settings | {"bind": "x"}).stderr.startswith("INFOANT_BIND")
    service = Process(tmp_path, COMMAND, settings).launch()
    stack.callback(service.kill)
    wait_for(lambda: service.must_run() and len(service.workers()) == 3)
    assert health(tmp_path, settings).returncode == 0


def test_the_composed_cluster_crawls(tmp_path, stack, cache, database_servers):
    text, port = (PROJECT / "compose.yaml").read_text(), free_port()
    text = re.sub(r"\$\{(\w+):\?}", r"0123456789abcdef\1", text)
    for name in ("ledger", "torrents"):
        database = stack.enter_context(database_servers("postgresql").database())
        text = re.sub(rf"postgresql://\S+@postgres:5432/{name}", database.option, text)
    text = text.replace("redis://redis:6379/0", stack.enter_context(Redis()).url)
    for name in ("node", "front"):
        service = yaml.safe_load(text)["services"][name]
        settings = image_settings(tmp_path / name, port) | service["environment"]
        process = Process(tmp_path, service["command"], settings | {"caches": cache.template})
        stack.callback(process.launch().kill)
    wait_for(lambda: "Booting worker" in process.log and not health(tmp_path, settings).returncode)

    address = f"http://127.0.0.1:{port}"
    arguments = "crawl", "-", "--json", "--server", f"{address}/soap"
    crawled = infoant(tmp_path, *arguments, stdin="\n".join(cache.add(*torrents(3))), **settings)
    assert json.loads(crawled.stdout)["stored"] == 3
    login = tuple(settings["INFOANT_TOKEN"].split(":"))
    assert "set 2" in requests.get(f"{address}/search?q=set", auth=login).text
    assert "set 2" not in requests.get(f"{address}/search?q=set").text
