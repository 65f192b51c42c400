"""These interrupt a call with a signal."""

import contextlib
import gc
import signal
import time

import pytest

SIGNALS = {
    signal.ITIMER_VIRTUAL: signal.SIGVTALRM,
    signal.ITIMER_PROF: signal.SIGPROF,
    signal.ITIMER_REAL: signal.SIGALRM,
}


@contextlib.contextmanager
def alarm(handler, seconds=0.05, again=0.0, timer=signal.ITIMER_VIRTUAL):
    """The default timer counts only this process's work, so it does not ring early on a loaded machine."""
    before = signal.signal(SIGNALS[timer], handler)
    signal.setitimer(timer, seconds, again)
    try:
        yield
    finally:
        signal.setitimer(timer, 0)
        signal.signal(SIGNALS[timer], before)


def time_out(*_):
    raise TimeoutError


def call_until_signal(handler, seconds, function, *arguments):
    """The timer starts last and the collector is off, since the handler must not raise in a `with` or a finalizer."""
    gc.disable()
    try:
        with alarm(handler, 0, timer=signal.ITIMER_REAL), pytest.raises((KeyboardInterrupt, TimeoutError)):
            deadline = time.monotonic() + 10
            signal.setitimer(signal.ITIMER_REAL, seconds)
            while time.monotonic() < deadline:
                function(*arguments)
    finally:
        gc.enable()
