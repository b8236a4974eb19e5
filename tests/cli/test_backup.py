"""`infoant backup`"""

import shutil
import stat
import threading

from tests.support import wait_for
from tests.support.service import Service, infoant
from tests.support.torrents import torrent, torrents
from tests.support.web import hang


def test_a_backup_of_a_busy_service_loses_no_line_and_counts_none_twice(serve, cache, tmp_path):
    (log := tmp_path / "log.txt").touch()
    service = serve(watch=f'[{{"name": "logs", "hashes": "{log}", "every": 0.05}}]')
    service.crawl(batch := cache.add(*torrents(1500)))
    written, backed_up = [], threading.Event()

    def write():
        for infohash in batch:
            with log.open("a") as file:
                file.write(f"{infohash}\n")
            written.append(infohash)
            if backed_up.wait(0.01):
                return

    (writer := threading.Thread(target=write)).start()
    wait_for(lambda: service.rows("SELECT 1 FROM torrent WHERE hits = 2"))
    result = service.command("backup", tmp_path / "restored/data")
    backed_up.set()
    writer.join()
    service.kill()
    assert result.stdout.startswith("Saved 2 files")
    assert f"put that at {tmp_path}/restored/data/secret.key" in result.stderr
    saved = tmp_path / "restored/data"
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (saved, *saved.rglob("*.sqlite3*"))]
    assert modes == [0o700, 0o600, 0o600]

    shutil.copy(tmp_path / "data/secret.key", saved)
    with Service(tmp_path / "restored", **service.settings) as restored:
        assert restored.command("watch", "--run", "logs").returncode == 0
        rows = restored.rows("SELECT infohash, hits FROM torrent WHERE hits > 1")
    assert {row["infohash"]: row["hits"] for row in rows} == dict.fromkeys(written, 2)


def test_a_restored_job_waits_for_its_key(serve, cache, receiver, tmp_path):
    service, [infohash] = serve(workers=1), cache.add(torrent())
    cache.script[infohash] = [hang]
    session_id = service.submit([infohash], dbname="named")
    wait_for(lambda: cache.seen)
    service.command("backup", saved := tmp_path / "restored/data")
    service.kill()
    result = service.command("serve", "--bind", "127.0.0.1:0", data_dir=saved)
    assert (result.returncode, "missing from this backup" in result.stderr) == (2, True)
    shutil.copy(tmp_path / "data/secret.key", saved)
    with Service(tmp_path / "restored", receiver, **service.settings):
        assert receiver.wait(session_id)["stored"] == 1


def test_a_backup_that_fails_names_the_cause_and_leaves_nothing(tmp_path):
    assert "has no ledger and no catalogue" in infoant(tmp_path, "backup", "first").stderr
    infoant(tmp_path, "migrate")
    assert infoant(tmp_path, "backup", "first").returncode == 0
    assert "first is not empty" in infoant(tmp_path, "backup", "first").stderr
    (tmp_path / "data/catalogues/spoilt.sqlite3").write_text("no database" * 100)
    result = infoant(tmp_path, "backup", "second")
    assert (result.returncode, "spoilt.sqlite3" in result.stderr) == (1, True)
    assert list((tmp_path / "second").iterdir()) == []
