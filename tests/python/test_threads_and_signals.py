"""What other threads, signal handlers and the interpreter's exit may do while compiled code runs."""

import collections
import collections.abc
import contextlib
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import suture
from tests.support.arrays import vec
from tests.support.compiling import compile_always, runs
from tests.support.processes import run_python


def test_threads_keep_each_others_writes():
    class Stats:
        calls = 0

    slots, log, jobs, stats = [None] * 4, collections.deque(), list(range(40)), Stats()

    @compile_always(fullgraph=True)
    def fill(x, i):
        slots[i] = np.exp(x).sum()
        log.append(i)

    @compile_always(fullgraph=True)
    def take(x):
        stats.calls += 1
        return jobs.pop(), np.exp(x).sum()

    x = np.ones(500_000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, [x] * 4, range(4)))
        taken = [job for job, _ in pool.map(take, [x] * 40)]
    assert (None in slots, sorted(log), sum(runs(fill))) == (False, [0, 1, 2, 3], 4)
    assert (sorted(taken), stats.calls, sum(runs(take))) == (list(range(40)), 40, 40)


def test_a_large_kernel_lets_other_threads_run():
    f, x = suture.compile(lambda x: np.tanh(np.exp(x)).sum(), fullgraph=True), np.ones(4_000_000)
    f(x)
    go, seen = threading.Event(), []
    thread = threading.Thread(target=lambda: go.wait() and seen.append("ran"))
    thread.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So only a release of the GIL can let the thread in.
    try:
        go.set()
        calls = next((count for count in range(200) if f(x) and seen), None)
    finally:
        sys.setswitchinterval(interval)
        thread.join()
    assert calls is not None
    assert len(runs(f)) == 1


@contextlib.contextmanager
def handling(handler):
    previous = signal.signal(signal.SIGALRM, handler)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


LOCK = threading.Lock()


def locks(x):
    with LOCK:
        return x + 1


def catches(x):
    try:
        x = x + 1
        os.stat("/no/such/file")
    except OSError:
        return x


def has_guards_in_python(x):
    import math

    return x * math.pi, isinstance(x, collections.abc.Sequence)


@pytest.mark.parametrize("program", [locks, catches, has_guards_in_python])
def test_a_handlers_exception_is_never_lost_and_leaves_no_lock_held(program):
    class AlarmError(Exception):
        pass

    def ring(*_):
        fired.append(True)
        raise AlarmError

    def spin():  # On CPython 3.13.0, an error at a loop's jump can escape a `with` around it in the same frame.
        while not fired:
            for _ in range(1000):
                f(x)
            time.sleep(
                0
            )  # CPython 3.11 overlooks a signal that has come to another thread until the GIL changes hands.

    f, x = compile_always(program), vec()
    for _ in range(3):
        f(x)
    for attempt in range(100):
        fired = []
        with handling(ring), pytest.raises(AlarmError):
            signal.setitimer(signal.ITIMER_REAL, 2e-4 + attempt * 1e-6)
            spin()
        assert not LOCK.locked()
    assert sum(runs(f)) > 3


def test_state_that_changes_during_tracing_is_not_baked_in():
    state = {"sign": 1}

    @compile_always
    def f(x):
        y = x + 1 if state["sign"] > 0 else x - 1
        for _ in range(8000):
            pass
        suture.graph_break()
        return y

    with handling(lambda *_: state.update(sign=-state["sign"])):
        for delay in range(1, 12):
            suture.reset()
            signal.setitimer(signal.ITIMER_REAL, delay * 1e-3)
            f(vec())
            signal.setitimer(signal.ITIMER_REAL, 0)
            for state["sign"] in (1, -1):
                assert f(vec())[0] == 1 + state["sign"]
    assert sum(runs(f)) >= 2


def test_compiled_code_runs_during_shutdown():
    process = run_python("""
        @suture.compile
        def stream(x):
            try:
                yield x + 1
            finally:
                print("closed", (x * 2).tolist())
        class Lingering:
            def __del__(self, f=suture.compile(lambda x: x + 1), x=np.ones(1)):
                print("finalized", f(x).tolist())
        half_consumed, lingering = stream(np.ones(1)), Lingering()
        next(half_consumed)
        print(len(suture.report().regions))
    """)
    assert (sorted(process.stdout.splitlines()), process.stderr) == (["1", "closed [2.0]", "finalized [2.0]"], "")


def test_daemon_threads_in_compiled_code_do_not_crash_the_exit():
    process = run_python("""
        import threading, time
        @suture.compile(options={"back_off": False})
        def f(x):
            held = [np.exp(x), x + 1]
            time.sleep(0.0001)
            return held[0].sum()
        def loop(x):
            while True:
                f(x)
        class Lingering:
            def __del__(self, sleep=time.sleep):
                sleep(0.05)
        for size in (10, 300_000):
            f(np.ones(size))
            threading.Thread(target=loop, args=(np.ones(size),), daemon=True).start()
        lingering = Lingering()
        print(len(suture.report().regions))
    """)
    assert (process.returncode, process.stdout, process.stderr) == (0, "4\n", "")
