"""Each guide's commands run, and print what the guide shows. There, `...` stands for any text."""

import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import free_port, program, wait_for
from tests.support.service import environment

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?:Save\sthis\sas\s`([^`]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)
COMMAND = re.compile(r"^\$ (.*\n(?:> .*\n)*)((?:(?!\$ ).*\n)*)", re.MULTILINE)
# These change nothing, and a reader comes to them only after the service has done its work.
ONLY_READS = ("cat callbacks", "infoant search", "infoant watch", "curl")


class Terminal:
    """Runs commands as a reader would type them, with a home folder of its own."""

    def __init__(self, home, stack, *, has_own_cache):
        self.folder = ROOT
        self._stack = stack
        self._where = home / "where"
        self._env = environment(home, workers=1) | {
            "HOME": str(home),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "COLUMNS": "100",
        }
        del self._env["INFOANT_DATA_DIR"]
        if has_own_cache:
            del self._env["INFOANT_CACHES"]

    def run(self, command):
        script = f"set -e -o pipefail; {command}\npwd > {self._where}"
        done = subprocess.run(
            ["bash", "-c", script],
            cwd=self.folder,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )
        if done.returncode:
            return f"{done.stdout}(failed with {done.returncode})\n"
        self.folder = Path(self._where.read_text().strip())
        return done.stdout

    def start(self, command, port):
        process = subprocess.Popen(
            ["bash", "-c", command], cwd=self.folder, env=self._env, start_new_session=True
        )
        self._stack.callback(process.wait)
        self._stack.callback(os.killpg, process.pid, signal.SIGKILL)
        wait_for(lambda: is_listening(port), 60)


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def is_as_shown(printed, shown):
    """Columns may be aligned otherwise, since the ports are longer than in the guides."""
    pattern = ".*?".join(map(re.escape, " ".join(shown.split()).split("...")))
    return re.fullmatch(pattern, " ".join(printed.split()))


def check(terminal, command, shown):
    printed = terminal.run(command)
    if command.startswith(ONLY_READS) and not is_as_shown(printed, shown):
        with suppress(AssertionError):
            wait_for(lambda: is_as_shown(terminal.run(command), shown), 60)
        printed = terminal.run(command)
    assert is_as_shown(printed, shown), f"$ {command}\n{printed}"


@pytest.mark.parametrize("name", ["connect-a-master", "run-an-index", "crawl-a-site"])
def test_a_guide_works_as_written(name, tmp_path, stack):
    program("sqlite3", "sqlite3")
    program("curl", "curl")
    ports = {usual: str(free_port()) for usual in ("8000", "8710", "8711")}
    guide = (ROOT / f"docs/guides/{name}.md").read_text()
    guide = re.sub(rf"\b(?:{'|'.join(ports)})\b", lambda usual: ports[usual[0]], guide)
    terminal = Terminal(tmp_path, stack, has_own_cache='caches = ["http://127.0.0.1:' in guide)
    for file, language, text in BLOCK.findall(guide):
        assert file or language == "console", f"nothing is done with: {text}"
        if file:
            (terminal.folder / file).write_text(text)
        for typed, shown in () if file else COMMAND.findall(text):
            command = typed.replace("\n> ", "\n").strip()
            if command.endswith("&"):
                [port] = (each for each in ports.values() if each in command)
                terminal.start(command.removesuffix("&"), int(port))
            else:
                check(terminal, command, shown)
