"""A loop that must go in order, and so cannot be cut into slices, still ends when a signal handler raises."""

import functools
import signal

import numpy as np
import pytest

from tests.support.compiling import compile_always, runs
from tests.support.signals import alarm as any_alarm
from tests.support.signals import time_out

# Much of a scan's time goes to page faults, and this timer also counts the kernel's work.
alarm = functools.partial(any_alarm, timer=signal.ITIMER_PROF)


def scan_into(x, out):
    out[:] = np.cumsum(np.sin(x), axis=0)


@pytest.mark.parametrize("shape", [(1 << 25,), (1 << 24, 2)])
def test_a_scan_stops_before_its_end(shape):
    f = compile_always(scan_into, fullgraph=True)
    x = np.broadcast_to(1.0, shape)
    f(x, np.zeros(shape))
    out = np.zeros(shape)
    with alarm(time_out, 0.005), pytest.raises(TimeoutError):
        f(x, out)
    assert not out[-1].any()
    assert runs(f) == [2]


def test_a_product_that_would_take_hours_is_interrupted():
    f = compile_always(lambda x: x.prod(), fullgraph=True, dynamic=True)
    assert f(np.broadcast_to(1.0, 99)) == 1
    with alarm(time_out), pytest.raises(TimeoutError):
        f(np.broadcast_to(1.0, 1 << 44))
    assert len(runs(f)) == 1


def test_a_handler_that_returns_leaves_a_scan_whole():
    f, x, calls = compile_always(lambda x: np.cumsum(x), fullgraph=True), np.broadcast_to(0.1, 1 << 24), []
    expected = np.cumsum(x)
    f(x)
    with alarm(lambda *_: calls.append(np.ones(99).cumsum()), 0.002, 0.002):
        got = f(x)
    assert np.array_equal(got, expected)
    assert calls
    assert runs(f) == [2]
