"""Instructions, system calls and allocations per request, all from runs under callgrind."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from .load import loading
from .model import Context, Failure
from .process import Command, installed, run
from .requests import Traffic
from .servers import Server, serving

FEW, MANY = 1000, 3000

ALLOCATION = re.compile(
    r"^cfn=(?:__libc_)?(?:malloc|calloc|realloc|aligned_alloc|memalign|posix_memalign)\b.*\n"
    r"calls=(\d+)", re.MULTILINE)
# A call that blocks has a second line, which starts with dots. Reading the clock is a system call
# only under valgrind.
SYSTEM_CALL = re.compile(
    r"^SYSCALL\[[\d,]+\]\(\s*\d+\) (?!\.\.\.|sys_(?:clock_gettime|gettimeofday|time)\b)",
    re.MULTILINE)


class Counts(NamedTuple):
    instructions: float
    system_calls: float
    allocations: float


def count(context: Context, job: Callable[[Command, int], object], requests: int) -> Counts:
    profile, log = context.scratch / "callgrind.out", context.scratch / "callgrind.log"
    profile.unlink(missing_ok=True)
    job([installed("valgrind"), "--tool=callgrind", "--compress-strings=no", "--trace-syscalls=yes",
         "--vgdb=no", f"--callgrind-out-file={profile}", f"--log-file={log}"], requests)
    text = profile.read_text() if profile.exists() else ""
    counts = Counts(sum(map(int, re.findall(r"^totals: (\d+)", text, re.MULTILINE))),
                    len(SYSTEM_CALL.findall(log.read_text(errors="replace"))),
                    sum(map(int, ALLOCATION.findall(text))))
    if not all(counts):  # Starting up does some of each, so a zero means that we cannot see them.
        raise Failure(f"callgrind's output is incomplete: {counts}")
    return counts


def per_request(context: Context, job: Callable[[Command, int], object]) -> Counts:
    """`job` makes so many requests under a command. Subtraction takes out its start and end."""
    few, many = count(context, job, FEW), count(context, job, MANY)
    return Counts(*((more - less) / (MANY - FEW) for less, more in zip(few, many)))


@cache
def traffic_counts(context: Context, server: Server, traffic: Traffic) -> Counts:
    def job(callgrind: Command, requests: int) -> None:
        with (serving(context, server, under=callgrind) as listening,
              loading(context, listening, traffic) as load):
            load.run(batches=requests)
    return per_request(context, job)


def server_counts(context: Context, server: Server, request: bytes) -> Counts:
    return traffic_counts(context, server, Traffic(request, connections=1))


@cache
def httpbench_counts(context: Context) -> Counts:
    return per_request(context, lambda callgrind, requests: run(
        [*callgrind, context.program("httpbench"), "--sockets", 1, "--requests", requests]))
