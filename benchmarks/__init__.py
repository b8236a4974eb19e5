"""Measurements, each run on Linux from the project's root as `python -m benchmarks.NAME`."""

import os
import re
import statistics
import time
from contextlib import suppress
from pathlib import Path

from infoant.soap.client import SoapClient
from tests.support.service import Process, Service

os.environ["no_proxy"] = "*"
Process.forked = False

CORES = len(os.sched_getaffinity(0))


def resident_mb(pid: int) -> float:
    return _memory(pid, "VmRSS")


def peak_mb(pid: int) -> float:
    return _memory(pid, "VmHWM")


def _memory(pid: int, field: str) -> float:
    with suppress(OSError, IndexError):  # it has just been killed
        return (
            int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024
        )
    return 0


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def seconds_to_callback(service: Service, hashes: list[str], **database: object) -> float:
    """From the call of `run`. Every item must succeed."""
    request, began = service.request(hashes, **database), time.time()
    assert SoapClient(service.url).code("run", **request) == 0
    callback = service.receiver.wait(request["sessionId"], seconds=900)
    assert callback["stored"] + callback["known"] == len(hashes), callback["message"]
    return service.receiver.seen[-1].at - began


def spread(values: list[float], form: str, unit: str) -> str:
    middle = statistics.median(values)
    return f"{middle:{form}}{unit} ({min(values):{form}} to {max(values):{form}})"


def print_table(rows: dict[str, object]) -> None:
    print("| Measure | Result |\n|---|---|")
    for measure, result in rows.items():
        print(f"| {measure} | {result} |")
