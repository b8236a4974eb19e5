"""Measurements, each run from the project's root as `python -m benchmarks.NAME`."""

import os
import subprocess

os.environ["no_proxy"] = "*"


def resident_mb(pid: int) -> float:
    listing = subprocess.run(["ps", "-o", "rss=", "-p", str(pid)], capture_output=True, text=True)
    return int(listing.stdout or 0) / 1024


def print_table(rows: dict[str, object]) -> None:
    print("| Measure | Result |\n|---|---|")
    for measure, result in rows.items():
        print(f"| {measure} | {result} |")
