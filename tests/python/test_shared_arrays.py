"""Threads that share an array lose no more updates to it than they do in the plain function."""

import array
import ctypes
import decimal
import threading
import time
import types
import warnings

import numpy as np
import pytest

import suture
from tests.support.compiling import region_runs
from tests.support.threads import switch_interval, together


def count(counts, keys):
    for key in keys:
        counts[key] += 1


def count_in_one_place(counts, keys):
    for _ in keys:
        counts[0] += 1


def count_by_rows(counts, keys):
    for key in keys:
        counts += np.arange(4) == key


def count_once(counts, keys):
    total = (keys >= 0).sum()
    counts[0] += total


def count_around_a_library_call(counts, keys):
    counts += len(keys) // 8
    middle = np.median(keys)
    counts += len(keys) // 8 + (middle > 9)


@pytest.mark.parametrize("action", ["default", "error"])
@pytest.mark.parametrize("program", [count, count_in_one_place, count_by_rows, count_once, count_around_a_library_call])
def test_no_count_is_lost(program, action):
    f, counts = suture.compile(program, fullgraph=True), np.zeros(4, int)
    keys = np.random.default_rng(0).integers(0, 4, 400_000)
    with warnings.catch_warnings(), switch_interval(1e-5):
        warnings.simplefilter(action)
        together(lambda: [f(counts, keys) for _ in range(20)], 3)
    assert counts.sum() == 60 * len(keys)
    assert region_runs(f) >= 60


def test_a_loop_that_keeps_the_gil_takes_turns_with_the_interpreter():
    @suture.compile(fullgraph=True)
    def spin(counts, stop):
        turns = 0
        while not stop[0]:
            counts[0] += 1
            turns += 1
        return turns

    counts, stop, turns = np.zeros(1, int), np.ones(1, bool), []
    spin(counts, np.zeros(1, bool) | stop)
    stop[0] = False
    thread = threading.Thread(target=lambda: turns.append(spin(counts, stop)))
    thread.start()
    while counts[0] == 0:
        time.sleep(0.001)
    for _ in range(20):
        for _ in range(1000):
            counts[0] += 1
        time.sleep(0)
    stop[0] = True
    thread.join()
    assert counts[0] == turns[0] + 20_000
    assert all(region.side_exits == 0 for region in suture.report(spin).regions)


def test_a_stencil_still_lets_other_threads_run():
    @suture.compile(fullgraph=True)
    def smooth(x):
        for _ in range(200):
            for i in range(1, len(x) - 1):
                x[i] = (x[i - 1] + x[i + 1]) / 2

    x, go, seen = np.ones(20_000), threading.Event(), []
    smooth(x)
    thread = threading.Thread(target=lambda: go.wait() and seen.append("ran"))
    thread.start()
    with switch_interval(1000):  # The thread never asks for the GIL, so it runs only if the loop gives it up.
        go.set()
        has_run = any(smooth(x) or seen for _ in range(50))
    thread.join()
    assert has_run


def test_undoing_a_loop_leaves_what_another_thread_has_written():
    @suture.compile
    def work(shared, x):
        shared[1] = 1
        while shared[2] == 0 and x[0] < 2:
            pass
        shared[3] = 1 / x[1]
        shared[4] = 1

    def other():
        while shared[1] == 0:
            time.sleep(0.001)
        shared[0] = 7
        x[0] = 2

    work(np.zeros(5), np.full(2, 2.0))
    shared, x = np.zeros(5), np.zeros(2)
    thread = threading.Thread(target=other)
    thread.start()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(RuntimeWarning, match="divide by zero"):
            work(shared, x)
    thread.join()
    assert shared.tolist() == [7, 1, 0, 0, 0]
    assert region_runs(work) == 2


def add_to_item(shared, x):
    shared.items[0] += 1
    return x + 1


def add_to_field(shared, x):
    shared.field.value += 1
    return x + 1


def add_to_decimal(shared, x):
    shared.total += 1
    return x + 1


@pytest.mark.parametrize("program", [add_to_item, add_to_field, add_to_decimal])
def test_an_update_with_a_break_in_it_is_not_lost_while_the_rest_is_compiled(program):
    f, x = suture.compile(program, options={"back_off": False}), np.ones(8)
    shared = types.SimpleNamespace(items=array.array("q", [0]), field=ctypes.c_long(), total=decimal.Decimal())
    with switch_interval(1e-5):
        together(lambda: [f(shared, x) for _ in range(3000)], 4)
    assert shared.items[0] + shared.field.value + shared.total == 12_000
    assert region_runs(f) > 0
