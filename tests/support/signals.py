"""These interrupt a call with a signal."""

import contextlib
import gc
import signal
import time

import pytest


@contextlib.contextmanager
def alarm(handler, seconds=0.05, again=0.0, counts_real_time=False):
    number, timer = (
        (signal.SIGALRM, signal.ITIMER_REAL) if counts_real_time else (signal.SIGVTALRM, signal.ITIMER_VIRTUAL)
    )
    before = signal.signal(number, handler)
    signal.setitimer(timer, seconds, again)
    try:
        yield
    finally:
        signal.setitimer(timer, 0)
        signal.signal(number, before)


def time_out(*_):
    raise TimeoutError


def call_until_signal(handler, seconds, function, *arguments):
    """The timer starts last and the collector is off, since the handler must not raise in a `with` or a finalizer."""
    gc.disable()
    try:
        with alarm(handler, 0, counts_real_time=True), pytest.raises((KeyboardInterrupt, TimeoutError)):
            deadline = time.monotonic() + 10
            signal.setitimer(signal.ITIMER_REAL, seconds)
            while time.monotonic() < deadline:
                function(*arguments)
    finally:
        gc.enable()
