"""Time complete processes."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from backforth.engines.marian.wheel import get_wheel_command

BACKFORTH = [sys.executable, "-m", "backforth"]
MARIAN = get_wheel_command()
CORES = len(os.sched_getaffinity(0))
POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Command:
    arguments: list[object]
    directory: Path
    stdin: Path | None = None
    stdout: Path | None = None
    # Stop the clock, and the process, once this is true.
    until: Callable[[], bool] | None = None


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_mb: float
    timed_out: bool = False
    # Of the processes that ended by themselves.
    cpu_seconds: float = 0


@dataclass(frozen=True)
class Benchmark:
    peer: str
    work: str
    ours: list[Command]
    theirs: list[Command]
    # Called before each round, to remove what the last run left.
    reset: Callable[[], None] = lambda: None
    # Called after each round. It fails if the two sides did different work.
    check: Callable[[], None] = lambda: None
    # The peer is stopped at this multiple of our time, which makes the ratio a lower bound.
    timeout_factor: float = float("inf")


def _measure_memory_mb(process: psutil.Process) -> float:
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total / 1e6


def time_command(command: Command, timeout: float = float("inf")) -> Usage:
    """Memory is the sum over the process and its children."""
    log = command.directory / "benchmark.log"
    with ExitStack() as files:
        errors = files.enter_context(log.open("wb"))
        started, peak = time.monotonic(), 0.0
        process = psutil.Popen(
            list(map(str, command.arguments)),
            cwd=command.directory,
            stdin=files.enter_context(open(command.stdin or os.devnull, "rb")),
            stdout=files.enter_context(command.stdout.open("wb")) if command.stdout else errors,
            stderr=errors,
            start_new_session=True,
        )
        try:
            while True:
                with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                    if process.wait(POLL_SECONDS):
                        sys.exit(f"A command failed: see {log}")
                    return Usage(time.monotonic() - started, peak)
                seconds, peak = time.monotonic() - started, max(peak, _measure_memory_mb(process))
                if seconds > timeout or (command.until and command.until()):
                    return Usage(seconds, peak, timed_out=seconds > timeout)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def time_commands(commands: list[Command], timeout: float = float("inf")) -> Usage:
    before = os.times()
    usages = [time_command(command, timeout) for command in commands]
    after = os.times()
    return Usage(
        sum(usage.seconds for usage in usages),
        max(usage.peak_mb for usage in usages),
        any(usage.timed_out for usage in usages),
        after.children_user + after.children_system - before.children_user - before.children_system,
    )
