"""Implements `suture.timeline`."""

import contextlib
import json
import os
import threading
from collections.abc import Iterator
from typing import Any

from .. import _core


def _trace(started: float) -> dict[str, Any]:
    recorded, dropped = _core.stop_recording(started)
    names = {thread.native_id: thread.name for thread in threading.enumerate()}
    threads = {thread: name or names.get(thread, f"thread {thread}") for _, _, thread, name, _, _ in recorded}
    process = os.getpid()
    events: list[dict[str, Any]] = [
        {"name": name, "cat": category, "ph": "X", "pid": process, "tid": thread}
        | {"ts": round((start - started) * 1e6, 3), "dur": round((end - start) * 1e6, 3)}
        for category, name, thread, _, start, end in sorted(recorded, key=lambda event: event[4])
    ]
    events += [
        {
            "name": "thread_name",
            "cat": "__metadata",
            "ph": "M",
            "ts": 0,
            "pid": process,
            "tid": thread,
            "args": {"name": name},
        }
        for thread, name in threads.items()
    ]
    return {"traceEvents": events, "displayTimeUnit": "ms", "otherData": {"dropped_events": dropped}}


@contextlib.contextmanager
def timeline(path: str | os.PathLike[str]) -> Iterator[None]:
    """Record regions, breaks, compilations, tasks, copies and stages on all threads, as Chrome trace JSON.

    The file is written when the block ends, even if it ends with an exception. Perfetto can open it.
    """
    path = os.path.abspath(path)
    open(path, "a").close()  # A bad path fails now, and an earlier trace stays until there is a new one.
    process, started = os.getpid(), _core.start_recording()
    try:
        yield
    finally:
        text = json.dumps(_trace(started))
        if os.getpid() == process:  # A forked child must not overwrite its parent's file.
            with open(path, "w", encoding="ascii") as file:
                file.write(text)
