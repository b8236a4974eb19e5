import json
import signal
import subprocess

import pytest

from tests.support import free_port, wait_for
from tests.support.service import INFOANT, environment, infoant, sqlite_rows
from tests.support.torrents import torrent, torrents, unknown_hash
from tests.support.web import hang


def test_crawl_starts_its_own_service_and_show_reads_the_result(tmp_path, cache):
    made = torrent("[red]名前\x1b[2J", [("a/b.mkv", 3 * 2**30)])
    first, second, third = cache.add(made, *torrents(2))
    (tmp_path / "list.txt").write_text(f"My hashes\n{second}\n{first}\n")
    sources = (f"magnet:?xt=urn:btih:{first}", "list.txt", "-")
    result = infoant(tmp_path, "crawl", *sources, stdin=third, caches=cache.template)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("3 items in ")
    assert "3 stored, 0 known, 0 skipped, 0 failed" in result.stdout
    assert result.stderr == "list.txt: 1 line held no hash (first: line 1)\n"

    shown = json.loads(infoant(tmp_path, "show", first.upper(), "--json").stdout)
    assert (shown["raw_name"], shown["total_size"]) == ("[red]名前\x1b[2J", 3 * 2**30)
    assert shown["files"][0]["path"] == "a/b.mkv"
    text = infoant(tmp_path, "show", first).stdout
    assert "[red]名前" in text
    assert "3.0 GiB" in text
    assert "\x1b" not in text
    absent = infoant(tmp_path, "show", unknown_hash())
    assert (absent.returncode, absent.stdout) == (1, "")


def test_a_long_list_goes_as_several_jobs_and_its_failures_can_be_tried_again(service, tmp_path):
    late = torrents(3)
    broken = service.cache.add(torrent(info={"name": None}))
    listed = [*service.cache.add(*torrents(20)), *broken, *(each.hash for each in late)]
    (tmp_path / "list.txt").write_text("\n".join(listed * 2))
    options = ("--server", service.url, "--batch-size", 10, "--failed", "again.txt", "--json")

    result = infoant(tmp_path, "crawl", "list.txt", *options)
    summary = json.loads(result.stdout)
    assert result.returncode == 1
    assert [summary[each] for each in ("status", "total", "stored", "failed", "notFound")] == [
        -1,
        24,
        20,
        4,
        3,
    ]
    assert len(summary["sessionIds"]) == 3
    assert (tmp_path / "again.txt").read_text().split() == service.cache.add(*late)

    result = infoant(tmp_path, "crawl", "again.txt", *options)
    assert (result.returncode, json.loads(result.stdout)["stored"]) == (0, 3)
    assert (tmp_path / "again.txt").read_text() == ""


def test_crawl_into_an_sqlite_file(tmp_path, cache):
    [infohash] = cache.add(torrent())
    result = infoant(tmp_path, "crawl", infohash, "--db", "sqlite:///my.db", caches=cache.template)
    assert result.returncode == 0, result.stderr
    assert sqlite_rows(tmp_path / "my.db", "SELECT infohash FROM torrent") == [
        {"infohash": infohash}
    ]


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["crawl", "absent.txt"], 2, "absent.txt is not a hash, and cannot be read"),
        (["crawl", "a" * 40, "--db", "oracle://h/x"], 2, "--db: the scheme must be one of"),
        (["crawl", "a" * 40, "--server", "127.0.0.1:{port}"], 1, "connection refused"),
        (["crawl", "a" * 40, "--db", "postgresql://u:hush@127.0.0.1:{port}/x"], 1, "refused"),
        (["crawl", "a" * 40, "--db", "sqlite:///no/folder.db"], 1, "no/folder.db: unable to open"),
        (["show", "abc"], 2, "not 40 or 64 hex digits"),
        (["show", "a" * 40, "--db", "typo"], 1, "there is no catalogue"),
        (["serve", "--bind", "nowhere"], 2, "HOST:PORT"),
    ],
)
def test_errors_name_their_cause(tmp_path, arguments, code, cause):
    result = infoant(tmp_path, *(each.format(port=free_port()) for each in arguments))
    assert (result.returncode, result.stdout) == (code, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
    assert "hush" not in result.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_cancels_the_job_and_keeps_what_is_left(tmp_path, cache, stop):
    cache.always = hang
    listed = [unknown_hash() for _ in range(30)]
    command = [*INFOANT, "crawl", *listed, "--batch-size=10", "--failed=again.txt", "--json"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=environment(tmp_path, caches=cache.template),
        stdout=subprocess.PIPE,
    ) as crawl:
        wait_for(lambda: cache.seen)
        crawl.send_signal(stop)
        summary = json.loads(crawl.communicate(timeout=15)[0])
    assert (crawl.returncode, summary["status"], summary["failed"]) == (1, -4, 30)
    assert summary["failures"][0]["reason"] == "cancelled by its master"
    assert sorted((tmp_path / "again.txt").read_text().split()) == sorted(listed)


def test_a_private_service_does_not_outlive_its_command(tmp_path, cache):
    cache.always = hang
    infohash = unknown_hash()
    env = environment(tmp_path, caches=cache.template, TMPDIR=tmp_path)
    with subprocess.Popen([*INFOANT, "crawl", infohash], env=env) as crawl:
        wait_for(lambda: cache.seen)
        crawl.kill()
    assert wait_for(
        lambda: subprocess.run(["pgrep", "-f", infohash], capture_output=True).returncode
    )


def test_the_demo_needs_no_settings_and_ignores_the_operators(tmp_path):
    result = infoant(tmp_path, "demo", host_rate="nonsense", HTTP_PROXY="http://127.0.0.1:9")
    assert (result.returncode, result.stderr) == (0, "")
    assert "status 0 (30 items: 30 stored)" in result.stdout
    assert "吾輩は猫である.epub" in result.stdout
    assert not (tmp_path / "data").exists()


def test_an_empty_file_and_near_misses_and_a_misspelt_setting_get_notes(tmp_path, cache):
    [infohash] = cache.add(torrent())
    (tmp_path / "f.txt").write_text(f"{infohash} {infohash[1:]}\n")
    (tmp_path / "empty.log").touch()
    arguments = ("crawl", "empty.log", "f.txt", "--failed", "f.txt")
    first, second = (infoant(tmp_path, *arguments, caches=cache.template, cahces="") for _ in "12")
    assert (first.returncode, second.returncode) == (0, 0)
    assert "f.txt: line 1 has 39 hex digits" in first.stderr
    assert "f.txt is empty" in second.stderr
    assert "ignored=INFOANT_CAHCES didYouMean=INFOANT_CACHES" in first.stderr


def test_crawl_says_why_it_skipped_torrents(tmp_path, cache):
    [large] = cache.add(torrent("many", [(str(n), 1) for n in range(201)]))
    result = infoant(tmp_path, "crawl", large, caches=cache.template)
    assert "Skipped: 1 with more files than INFOANT_MAX_FILES" in result.stdout
