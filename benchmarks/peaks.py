"""Measures the machine's FLOP rate and bandwidth with the loops of peaks.c, on every core that the process may use."""

import concurrent.futures
import ctypes
import dataclasses
import math
import mmap
import os
import platform
import shlex
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.errors import BenchmarkError
from benchmarks.results import Peak
from benchmarks.workloads import Function

SOURCE = Path(__file__).with_suffix(".c")
WORKING_SETS = [2**power for power in (18, 20, 22, 23, 24, 28)]  # These are bytes: caches are faster than memory.
BURST_SECONDS = 0.02  # This is long enough to hide the skew between the threads' starts.
ROUNDS = 12  # Every loop runs once in each round, so that a slow spell of the machine cannot cover all its bursts.


@dataclasses.dataclass
class Probe:
    resource: str
    working_set: int
    description: str
    loop: Function  # It takes an address, a number of bytes and a number of passes, and returns the work done.
    passes: int = 1


def compile_loops() -> ctypes.CDLL:
    native = "-mcpu=native" if platform.machine() == "aarch64" else "-march=native"
    compiler = shlex.split(os.environ.get("CC") or "cc")
    with tempfile.TemporaryDirectory(prefix="suture-bench-") as folder:
        library = Path(folder, "peaks.so")
        command = [*compiler, "-O2", native, "-ffp-contract=fast", "-shared", "-fPIC", str(SOURCE), "-o", str(library)]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = getattr(error, "stderr", None) or error
            advice = "set CC to GCC or Clang, or pass --no-peaks"
            raise BenchmarkError(f"{compiler[0]} cannot compile {SOURCE.name} ({advice}): {cause}") from error
        return ctypes.CDLL(str(library))


def probes(library: ctypes.CDLL) -> Iterator[Probe]:
    signature = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)
    width = f"{library.vector_bits()}-bit"
    for dtype in "float32", "float64":
        yield Probe(dtype, 0, f"{width} multiply-adds", signature((f"multiply_add_{dtype}", library)))
    for size in WORKING_SETS:
        for access in "read", "copy":
            yield Probe("bytes", size, f"{width} {access}", signature((f"stream_{access}", library)))


class Core:
    """A thread that stays on one core, with its own part of the working set."""

    def __init__(self, number: int, size: int) -> None:
        self.thread = concurrent.futures.ThreadPoolExecutor(1, initializer=os.sched_setaffinity, initargs=(0, {number}))
        # The thread writes the pages first, which puts them on its NUMA node. Unwritten ones would all be one page.
        self.memory = self.thread.submit(np.ones, size + mmap.PAGESIZE, np.uint8).result()
        self.address = self.memory.ctypes.data + -self.memory.ctypes.data % mmap.PAGESIZE


def burst(probe: Probe, cores: list[Core]) -> tuple[float, float]:
    """Gives the work of all cores, and the time from the first one's start to the last one's end."""
    barrier, size = threading.Barrier(len(cores)), probe.working_set // len(cores)

    def run(address: int) -> tuple[float, float, float]:
        barrier.wait()
        start = time.perf_counter()
        work = probe.loop(address, size, probe.passes)  # ctypes releases the GIL.
        return work, start, time.perf_counter()

    futures = [core.thread.submit(run, core.address) for core in cores]
    works, starts, ends = zip(*(future.result() for future in futures), strict=True)
    return sum(works), max(ends) - min(starts)


def rate(probe: Probe, cores: list[Core]) -> float:
    while True:
        work, seconds = burst(probe, cores)
        if seconds >= BURST_SECONDS:
            return work / seconds
        probe.passes = math.ceil(probe.passes * min(1.2 * BURST_SECONDS / seconds, 100))


def measure_peaks() -> list[Peak]:
    """Gives the rate of every burst. `Results` keeps the highest for each resource."""
    all_probes, allowed = list(probes(compile_loops())), sorted(os.sched_getaffinity(0))
    cores = [Core(number, max(WORKING_SETS) // len(allowed)) for number in allowed]
    try:
        return [
            Peak(p.resource, p.working_set, rate(p, cores), p.description) for _ in range(ROUNDS) for p in all_probes
        ]
    finally:
        for core in cores:
            core.thread.shutdown()
