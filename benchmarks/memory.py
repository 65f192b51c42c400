"""The peak memory of one call, as the growth of the resident set, which sees every allocator."""

import concurrent.futures
import ctypes
import gc
import multiprocessing
import re
import warnings
from pathlib import Path
from typing import Any

from benchmarks.workloads import Function

RESOLUTION_BYTES = 256 << 10  # Linux counts resident pages in batches, and a new thread takes a few.
M_MMAP_THRESHOLD = -3


def status() -> dict[str, int]:
    sizes = re.findall(r"^(\w+):\s*(\d+) kB", Path("/proc/self/status").read_text(), re.MULTILINE)
    return {name: int(kilobytes) << 10 for name, kilobytes in sizes}


def growth(function: Function, args: tuple[Any, ...]) -> int:
    gc.collect()  # What it freed during the call would hide as much.
    # Or else the call would find resident pages among those that malloc has kept.
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_THRESHOLD, 64 << 10)
    libc.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = status()
    result = function(*args)
    after = status()
    del result
    code = after["RssFile"] - before["RssFile"]  # A forked process maps its libraries in again.
    return max(after["VmHWM"] - before["VmRSS"] - code, 0)


def peak_bytes(function: Function, args: tuple[Any, ...]) -> int:
    """What a call of an already compiled function takes, its results included.

    Threads keep their scratch memory between calls. On a new thread of a forked process, none has any yet.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def on_new_thread() -> None:
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            sender.send(thread.submit(growth, function, args).result())

    child = context.Process(target=on_new_thread)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning), sender:  # Of forking with threads.
        child.start()
    try:
        return receiver.recv()
    finally:
        child.join()
