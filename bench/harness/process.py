"""Starting, pinning, accounting for and ending processes."""

import json
import os
import resource
import shutil
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from .model import Failure, Skip

Command = Sequence[str | int | float | Path]

CORES = sorted(os.sched_getaffinity(0))
MEASURED_CORE = CORES[-1:]  # The first core tends to take the interrupts.
LOAD_CORE = CORES[:1]
TWO_CORES = MEASURED_CORE + LOAD_CORE
MAX_RUN_TIME = 600  # Seconds.
UNSUPPORTED = 77  # A program's exit status.


def installed(name: str) -> str:
    if path := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
        return path
    raise Skip(f"{name} is not installed")


def claim_descriptors(count: int) -> None:
    """Raises the limit that children inherit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < count:
        raise Skip(f"it needs {count} descriptors, and ulimit -Hn is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))


def signal_group(process: subprocess.Popen[str], number: int) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, number)


def stop(process: subprocess.Popen[str]) -> None:
    """Asks more than once, because nginx overlooks a signal that comes just before it waits."""
    for number in [signal.SIGTERM] * 40 + [signal.SIGKILL]:
        signal_group(process, number)
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.25)
            return


@contextmanager
def running(command: Command, cores: list[int], *, stdout: IO[str] | int = subprocess.DEVNULL,
            stdin: int = subprocess.DEVNULL) -> Iterator[subprocess.Popen[str]]:
    """Ends the process and its children afterwards, and adds what it said to any Failure."""
    words = ["taskset", "-c", ",".join(map(str, cores)), *map(str, command)]
    with tempfile.TemporaryFile("w+", errors="replace") as complaints, subprocess.Popen(
            words, stdin=stdin, stdout=stdout, stderr=complaints, text=True,
            process_group=0) as process:
        watchdog = threading.Timer(MAX_RUN_TIME, signal_group, (process, signal.SIGKILL))
        watchdog.start()
        try:
            yield process
        except Failure as failure:
            complaints.seek(0)
            raise Failure(f"{failure} {complaints.read()[-300:]}".strip()) from None
        finally:
            watchdog.cancel()
            stop(process)


def run(command: Command, cores: list[int] = MEASURED_CORE) -> tuple[str, float]:
    """Runs a program to its end, and returns its output and its CPU time in seconds."""
    name = Path(str(command[0])).name
    with tempfile.TemporaryFile("w+") as output, running(command, cores, stdout=output) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode == UNSUPPORTED:
            raise Skip("this machine cannot run it")
        if process.returncode:
            raise Failure(f"{name} ended with status {process.returncode}.")
        output.seek(0)
        # Only the split between these two is sampled. Their sum is the scheduler's own count.
        return output.read(), usage.ru_utime + usage.ru_stime


def seconds_each(command: Command, cores: list[int] = MEASURED_CORE) -> float:
    """For a program that times itself, as with `report` in support/common.h."""
    result = json.loads(run(command, cores)[0])
    return float(result["seconds"] / result["operations"])


def group_members(leader: int) -> Iterator[Path]:
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(ProcessLookupError, PermissionError):
            if os.getpgid(int(folder.name)) == leader:
                yield folder


def cpu_seconds(leader: int) -> float:
    """Of every live thread of a process and its workers, from a count of nanoseconds."""
    return sum(int(path.read_text().split()[0]) for folder in group_members(leader)
               for path in folder.glob("task/*/schedstat")) / 1e9


def resident_bytes(leader: int) -> int:
    """From the page tables, since the counters in `status` lag."""
    return sum(1024 * int(line.split()[1]) for folder in group_members(leader)
               for line in (folder / "smaps_rollup").read_text().splitlines()
               if line.startswith("Rss:"))
