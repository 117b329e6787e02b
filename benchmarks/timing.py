"""Times a command or a function in a process of its own, with its peak memory."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile

import psutil

ROOT = Path(__file__).parent.parent
SKILLCOV = [sys.executable, "-m", "coverage_core"]

_CALLER = """
import importlib, json, sys
getattr(importlib.import_module(sys.argv[1]), sys.argv[2])(*json.loads(sys.argv[3]))
"""


@dataclass
class Row:
    work: str
    interface: str  # command, library, plugin, dashboard or baseline
    seconds: float
    cpu_seconds: float | None = None
    peak_mb: float | None = None
    output: str = ""


@dataclass
class Bench:
    """`scale` is 1 for the usual size and 10 for ten times that. `seed` varies the inputs."""

    folder: Path
    scale: int
    seed: int
    rows: list[Row] = field(default_factory=list)

    def skillcov(self, work: str, *arguments: object, codes: Sequence[int] = (0,)) -> Row:
        return self.command(work, "command", [*SKILLCOV, *arguments], codes=codes)

    def function(
        self, work: str, interface: str, function: Callable[..., object], *arguments: object
    ) -> Row:
        """A module-level function, imports included. Paths reach it as text."""
        passed = json.dumps(arguments, default=str)
        command = [sys.executable, "-c", _CALLER, function.__module__, function.__name__, passed]
        return self.command(work, interface, command)

    def command(
        self,
        work: str,
        interface: str,
        command: Sequence[object],
        codes: Sequence[int] = (0,),
        env: Mapping[str, str] | None = None,
    ) -> Row:
        with TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
            started = time.perf_counter()
            process = psutil.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            before = sum(os.times()[2:4])
            sampled, peak = _watch(process)
            cpu_seconds = max(sampled, sum(os.times()[2:4]) - before)  # Windows gives only samples
            seconds = time.perf_counter() - started
            output.seek(0)
            text = output.read()
        if process.returncode not in codes:
            raise RuntimeError(f"{work} ended with {process.returncode}:\n{text[-3000:]}")
        return self.record(Row(work, interface, seconds, cpu_seconds, peak / 2**20, text))

    def record(self, row: Row) -> Row:
        """For what was timed in another way, such as a page in a browser."""
        self.rows.append(row)
        cpu = "" if row.cpu_seconds is None else f"{row.cpu_seconds:.2f}"
        peak = "" if row.peak_mb is None else f"{row.peak_mb:,.0f}"
        print(f"| {row.work} | {row.interface} | {row.seconds:.2f} | {cpu} | {peak} |", flush=True)
        return row


def _watch(process: psutil.Popen) -> tuple[float, int]:
    """Sample the CPU seconds of it and its children, and the peak bytes of the largest of them."""
    cpu_seconds, peak, samples = 0.0, 0, 0
    family: list[psutil.Process] = [process]
    while process.poll() is None:
        with suppress(psutil.Error):
            if samples % 20 == 19:  # listing children costs more than all the rest
                family = [process, *process.children(recursive=True)]
            peak = max(peak, *(member.memory_info().rss for member in family))
            cpu_seconds = max(cpu_seconds, sum(sum(m.cpu_times()[:4]) for m in family))
        samples += 1
        time.sleep(0.01)
    return cpu_seconds, peak
