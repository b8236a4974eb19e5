import gzip
import json
import os
import signal

import pytest

from infoant.core.errors import InfoantError
from infoant.watches.foreground import Bookmark
from tests.support import wait_for
from tests.support.geoip import geoip_file
from tests.support.service import Process, infoant, sqlite_rows
from tests.support.torrents import torrent, torrents
from tests.support.web import Site, typed


@pytest.fixture
def follow(stack, tmp_path):
    def start(*arguments, **settings):
        (folder := tmp_path / "elsewhere").mkdir(exist_ok=True)
        process = Process(folder, ["crawl", "--follow", *map(str, arguments)], settings).launch()
        stack.callback(process.kill)
        return process

    return start


def hits(folder):
    if not (path := folder / "data/catalogues/catalogue.sqlite3").exists():
        return []
    has_table = sqlite_rows(path, "SELECT 1 FROM sqlite_master WHERE name = 'torrent'")
    return has_table and [row["hits"] for row in sqlite_rows(path, "SELECT hits FROM torrent")]


def test_a_folder_is_followed_from_another_machine_through_kills(serve, cache, follow, tmp_path):
    service, hashes = serve(workers=1), cache.add(*torrents(60))
    (logs := tmp_path / "logs").mkdir()
    (logs / "1.gz").write_bytes(gzip.compress("\n".join(hashes[:40]).encode()))
    follower = follow(logs, "--server", service.url, "--batch-size", 2)
    wait_for(lambda: hits(tmp_path))
    follower.kill()
    follower = follow(logs, "--server", service.url)
    wait_for(lambda: len(hits(tmp_path)) == 40)
    service.kill()
    (logs / "2.txt").write_text("\n".join([*hashes[40:], ""]))
    wait_for(lambda: "Waiting: cannot reach" in follower.log)
    service.start()
    wait_for(lambda: len(hits(tmp_path)) == 60)
    follower.process.send_signal(signal.SIGTERM)
    assert (follower.process.wait(20), hits(tmp_path)) == (0, [1] * 60)
    assert all("keep_trying" in row["options"] for row in service.ledger("SELECT options FROM job"))


def test_an_unreadable_log_is_waited_for_but_a_place_that_cannot_be_kept_ends_it(
    serve, cache, follow, tmp_path
):
    service, log = serve(workers=1), tmp_path / "log.txt"
    follower = follow(log, "--server", service.url)
    wait_for(lambda: "does not exist; still following" in follower.log)
    [folder] = (follower.folder / "data/commands").iterdir()
    (folder / "follow.json").unlink()
    (folder / "follow.json").mkdir()
    log.write_text(f"{cache.add(torrent())[0]}\n")
    assert follower.process.wait(20) == 1
    assert "cannot write" in follower.log
    assert not service.ledger("SELECT id FROM job")


@pytest.mark.parametrize(("was_accepted", "offset"), [(True, 2), (False, 1)])
def test_after_a_kill_the_service_says_whether_the_last_batch_arrived(
    tmp_path, was_accepted, offset
):
    Bookmark(tmp_path, "log", None).save({"offset": 1}, session=7, next={"offset": 2})
    bookmark = Bookmark(tmp_path, "log", {7: was_accepted}.get)
    assert bookmark.state == {"offset": offset}
    with pytest.raises(InfoantError, match="another command is following log"):
        Bookmark(tmp_path, "log", None)


def test_an_open_pipe_is_submitted_and_its_misses_outlast_the_command(cache, follow, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    late, settings = torrent(), {"caches": cache.template, "retry_misses": "1s," * 100}
    follower = follow(pipe, **settings)
    with pipe.open("w") as writer:
        print(*cache.add(torrent()), late.hash, sep="\n", file=writer, flush=True)
        wait_for(lambda: hits(follower.folder))
    assert follower.process.wait(20) == 1
    assert "1 stored, 0 known, 0 skipped, 1 failed" in follower.log
    cache.add(late)
    follow(pipe, **settings)
    wait_for(lambda: hits(follower.folder) == [1, 1])


def test_crawl_takes_folders_gzip_and_addresses_with_their_times(cache, stack, tmp_path):
    hashes = cache.add(*torrents(3))
    (deep := tmp_path / "logs/2013").mkdir(parents=True)
    lines = "".join(f"2013-08-0{day} 12:00:00 {hashes[0]} 192.0.2.1\n" for day in (2, 1, 2))
    (deep / "a.gz").write_bytes(gzip.compress(lines.encode()))
    (deep / "README").write_text("Logs of 2013")
    (deep.parent / "b.txt").write_text(f"{hashes[1]}\n{hashes[0]}")
    site = stack.enter_context(Site({"/list": typed("text/plain", hashes[2])}))
    settings = {"caches": cache.template, "geoip": geoip_file(tmp_path)}
    result = infoant(tmp_path, "crawl", "logs", f"{site.url}/list", "--json", **settings)
    assert (json.loads(result.stdout)["stored"], hits(tmp_path)) == (3, [1, 1, 1])
    assert "Passed over: logs/2013/README holds no infohash" in result.stderr
    shown = json.loads(infoant(tmp_path, "show", hashes[0], "--json").stdout)
    assert shown["first_seen"] == "2013-08-01T12:00:00+00:00"
    path = tmp_path / "data/catalogues/catalogue.sqlite3"
    assert [row["total"] for row in sqlite_rows(path, "SELECT total FROM demand ORDER BY day")] == [
        1,
        2,
    ]
