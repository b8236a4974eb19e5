"""The system calls that differ between Windows and the other systems.

On Windows the service is one process. So the locks that forked workers share do nothing there.
"""

import ctypes
import select
import signal
import sys
from contextlib import suppress
from pathlib import Path

if sys.platform == "win32":
    import io

    import pywintypes
    import win32api
    import win32security

    CAN_FORK = False
    HANG_UP = signal.SIGBREAK
    POLLIN = 1
    POLLOUT = 4

    class _Poll:
        """As much of `select.poll` as the fetch loop uses."""

        def __init__(self) -> None:
            self._wanted: dict[int, int] = {}

        def register(self, descriptor: int, events: int) -> None:
            self._wanted[descriptor] = events

        def unregister(self, descriptor: int) -> None:
            del self._wanted[descriptor]

        def poll(self, milliseconds: float | None) -> list[tuple[int, int]]:
            reading = [each for each, events in self._wanted.items() if events & POLLIN]
            writing = [each for each, events in self._wanted.items() if events & POLLOUT]
            # Windows reports a refused connection in the third list.
            ready = select.select(reading, writing, writing, milliseconds and milliseconds / 1000)
            return [(each, self._wanted[each]) for each in set().union(*ready)]

    poll = _Poll

    def open_file_limit() -> int:
        return 1000  # fetching takes half, and `select` watches 512 sockets at most

    def raise_open_file_limit() -> None:
        pass

    def lock_range(file: int, start: int, length: int, *, shared: bool = False) -> bool:
        return True

    def wait_for_range(file: int, start: int, length: int) -> None:
        pass

    def unlock_range(file: int, start: int, length: int) -> None:
        pass

    def has_ended(pid: int) -> bool:
        return False  # unknown: `os.kill` would end it

    def use_one_heap() -> None:
        pass

    def use_utf8_streams() -> None:
        """Pipes and files would get the ANSI code page, which cannot hold most names."""
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors)

    def socket_error(number: int) -> str:
        """`os.strerror` does not know Winsock's numbers."""
        return ctypes.FormatError(number).rstrip(".")

    def make_private(path: Path) -> None:
        """Leaves it to this user, the system and the administrators. FAT keeps no rights."""
        token = win32security.OpenProcessToken(
            win32api.GetCurrentProcess(), win32security.TOKEN_QUERY
        )
        user = win32security.GetTokenInformation(token, win32security.TokenUser)[0]
        allowed = (win32security.ConvertSidToStringSid(user), "SY", "BA")
        rights = win32security.ConvertStringSecurityDescriptorToSecurityDescriptor(
            "D:P" + "".join(f"(A;;FA;;;{each})" for each in allowed), win32security.SDDL_REVISION_1
        )
        with suppress(pywintypes.error):
            win32security.SetFileSecurity(
                str(path), win32security.DACL_SECURITY_INFORMATION, rights
            )

else:
    import fcntl
    import os
    import resource

    CAN_FORK = True
    HANG_UP = signal.SIGHUP
    POLLIN = select.POLLIN
    POLLOUT = select.POLLOUT
    poll = select.poll

    _MAX_OPEN_FILES = 10_240  # macOS allows no more
    _M_ARENA_MAX = -8  # from glibc's malloc.h

    def open_file_limit() -> int:
        soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        return _MAX_OPEN_FILES if soft == resource.RLIM_INFINITY else soft

    def raise_open_file_limit() -> None:
        """The usual soft limit is 1,024, which a crawl of many hosts can pass."""
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        wanted = _MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MAX_OPEN_FILES)
        if open_file_limit() < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

    def lock_range(file: int, start: int, length: int, *, shared: bool = False) -> bool:
        """False if another process holds any of it."""
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.lockf(file, mode | fcntl.LOCK_NB, length, start)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def wait_for_range(file: int, start: int, length: int) -> None:
        fcntl.lockf(file, fcntl.LOCK_EX, length, start)

    def unlock_range(file: int, start: int, length: int) -> None:
        fcntl.lockf(file, fcntl.LOCK_UN, length, start)

    def has_ended(pid: int) -> bool:
        try:
            os.kill(pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return False

    def use_one_heap() -> None:
        """glibc would spread the threads over many, each of which keeps what it once needed."""
        with suppress(AttributeError):
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)

    def use_utf8_streams() -> None:
        pass

    def socket_error(number: int) -> str:
        return os.strerror(number)

    def make_private(path: Path) -> None:
        """Some shared folders keep no modes."""
        with suppress(PermissionError):
            path.chmod(0o600)
