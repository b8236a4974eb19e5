"""A small file system that a test can fill."""

import contextlib
import os
import shutil
import subprocess

from tests.support import missing


class Disk:
    def __init__(self, folder, megabytes):
        self.folder, self._megabytes = folder, megabytes

    def __enter__(self):
        self.folder.mkdir(exist_ok=True)
        command = ["mount", "-t", "tmpfs", "-o", f"size={self._megabytes}m", "tmpfs", self.folder]
        if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
            missing("a tmpfs cannot be mounted; that needs Linux, and root")
        return self

    def __exit__(self, *_):
        subprocess.run(["umount", "--lazy", self.folder], check=True)

    @contextlib.contextmanager
    def full(self):
        with (filler := self.folder / "filler").open("wb", buffering=0) as file:
            with contextlib.suppress(OSError):
                os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(self.folder).free - 2**22)
            file.seek(0, os.SEEK_END)
            with contextlib.suppress(OSError):
                while True:
                    file.write(bytes(4096))
        try:
            yield
        finally:
            filler.unlink()
