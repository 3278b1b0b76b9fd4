"""A row of the benchmark's table, and ways to measure one."""

import os
import platform
import re
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import psutil

HEADER = "| What | Measured | Against | Ratio | Target |\n|---|---|---|---|---|"


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    against: str = ""
    ratio: float | None = None
    target: str = ""
    met: bool | None = None  # None where there is no target

    def __str__(self):
        ratio = "" if self.ratio is None else f"{self.ratio:.{2 if self.ratio < 2 else 1}f}×"
        target = self.target + {None: "", True: ": met", False: ": **missed**"}[self.met]
        return f"| {self.what} | {self.measured} | {self.against} | {ratio} | {target} |"


def faster(what, ours, peer_name, peer, unit, at_least=None):
    figure = (what, f"{ours:,.1f} {unit}", f"{peer_name}: {peer:,.1f} {unit}", peer / ours)
    if at_least is None:
        return Figure(*figure)
    return Figure(*figure, f"≥ {at_least}×", bool(peer / ours >= at_least))


class Cost(NamedTuple):
    time_s: float
    peak_mb: float


def growth(what, usual, tenfold):
    """Two figures, from the costs of a job and of ten times that job."""
    for name, unit, small, large, limit in zip(
        ("time", "peak memory"), ("s", "MB"), usual, tenfold, (11, 1.1), strict=True
    ):
        measured, against = f"{large:.1f} {unit}", f"a tenth of it: {small:.1f} {unit}"
        ratio = large / small
        yield Figure(f"{what}: {name}", measured, against, ratio, f"≤ {limit}×", ratio <= limit)


def peak_mb(pid):
    """The kernel's high-water mark; `getrusage` would count the parent's memory too."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def cost_of_process(command):
    """Processor time from its start to its end, which other programs disturb least."""
    before_s, peak = sum(os.times()[2:4]), 0.0
    with subprocess.Popen([*on_one_core(), *command], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(TypeError):  # it has just ended
                peak = peak_mb(process.pid)
            time.sleep(0.02)
    assert process.returncode == 0, command
    return Cost(sum(os.times()[2:4]) - before_s, peak)


CORES = sorted(os.sched_getaffinity(0))


def on_one_core():
    return ["taskset", "--cpu-list", str(CORES[0])]


def describe_machine():
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    packages = ("numpy", "lightgbm", "xgboost-cpu", "shap", "woodelf-explainer")
    return (
        f"{name[1] if name else platform.machine()}, {len(CORES)} cores, "
        f"{psutil.virtual_memory().total / 1e9:.0f} GB, load {os.getloadavg()[0]:.1f}; "
        f"Python {platform.python_version()}, "
        + ", ".join(f"{package} {version(package)}" for package in packages)
    )
