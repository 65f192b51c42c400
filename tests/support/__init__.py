"""What tests ask of reports."""

import contextlib
import os
import subprocess
import sys
import textwrap
import threading

import numpy as np

import suture


def vec(n=4, start=1.0):
    return np.arange(n) + start


def compile_always(fn=None, options=(), **arguments):
    """`suture.compile` that never backs off, since the tests' arrays are too small to pay."""
    return suture.compile(fn, **arguments, options={"back_off": False, **dict(options)})


def runs(fn=None):
    return [region.runs for region in suture.report(fn).regions]


def break_codes(fn=None):
    return [item.code for item in suture.report(fn).breaks]


def line_of(fn, offset):
    return getattr(fn, "__wrapped__", fn).__code__.co_firstlineno + offset


def run_python(source, **environment):
    program = "import numpy as np, suture\n" + textwrap.dedent(source)
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)


def together(work, count=3):
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def region_runs(fn):
    return sum(region.runs for region in suture.report(fn).regions)


@contextlib.contextmanager
def switch_interval(seconds):
    """Sets how long a thread waits before it asks for the GIL."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(seconds)
    try:
        yield
    finally:
        sys.setswitchinterval(before)
