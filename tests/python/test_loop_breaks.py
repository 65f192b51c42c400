"""A break in a loop costs only the turns that take it, and a loop that does not pay goes back to CPython."""

import contextlib
import logging
import sys
import warnings

import numpy as np
import pytest

import suture
from tests.support.compare import assert_like_plain, compare
from tests.support.compiling import (
    assert_stays_native,
    break_codes,
    compile_always,
    line_of,
    ops,
    region_runs,
    side_exits,
)

FLOATS = np.random.default_rng(0).random(5000)


def progress(x):
    total = 0.0
    for i in range(len(x)):
        total += x[i]
        if i % 1000 == 0:
            print(i)
    return total


def formatted(x):
    total = 0.0
    for i, v in enumerate(x):
        if i % 1000 == 999:
            print(f"step {i}: {total:.3f}")
        total += v
    return total


def counted_by_hand(x):
    i, best = 0, 0.0
    while i < len(x):
        if i % 1000 == 0:
            print(i, best)
        best = max(best, x[i])
        i += 1
    return best


def zipped(x):
    out = np.zeros(len(x))
    for i, (a, b) in enumerate(zip(x, x[::-1], strict=False)):
        out[i] = a * b
        if a > 0.999:
            logging.getLogger("spikes").debug("at %d", i)
    return out


def nested(x):
    grid, total = x.reshape(50, 100), 0.0
    for i in range(50):
        for j in range(100):
            if grid[i, j] > 0.999:
                print(i, j)
            total += grid[i, j]
        total *= 0.5
    return total


def report_if_large(v):
    if v > 0.999:
        print("large")
    return v * 2


def in_a_callee(x):
    return np.array([report_if_large(v) for v in x])


def swapped(x):
    u, v, history = x[:50].copy(), x[:50].copy(), []
    for step in range(5000):
        v[1:-1] = 0.5 * (u[:-2] + u[2:])
        u, v = v, u
        history.append(u[7])
        if step % 1000 == 500:
            print(step)
    return u, v, history


def of_either_type(x):
    for start in range(len(x) - 20):
        largest = 0.0
        for v in x[start : start + 20]:
            largest = max(largest, v - 0.5)
        if start % 1000 == 0:
            print(largest)


def two_breaks(x):
    count = 0
    for v in x:
        if v > 0.9995:
            print("high")
            continue
        if v < 0.0005:
            print("low")
        count += 1
    return count


@pytest.mark.parametrize("backend", ["llvm", "reference"])
@pytest.mark.parametrize(
    "program", [progress, formatted, counted_by_hand, zipped, nested, in_a_callee, swapped, of_either_type, two_breaks]
)
def test_turns_without_the_break_stay_native(program, backend):
    report = compare(program, (FLOATS,), backend=backend)
    assert {item.code for item in report.breaks} == {"B003"}
    assert sum(region.runs for region in report.regions) <= 30
    assert len(report.regions) <= 7


def warns_of_negatives(x):
    total = 0.0
    for v in x:
        if v < 0:
            warnings.warn("negative", stacklevel=1)
        total += v
    return total


def test_break_is_reported_only_once_it_is_taken():
    compiled = compile_always(warns_of_negatives)
    compiled(FLOATS)
    assert (break_codes(compiled), region_runs(compiled), side_exits(compiled)) == ([], 1, 0)
    assert_like_plain(compiled, warns_of_negatives, (np.where(np.arange(5000) == 7, -1, FLOATS),))
    assert (break_codes(compiled), side_exits(compiled)) == (["B003"], 0)


def test_fullgraph_refuses_a_break_on_a_path_that_is_not_taken():
    with pytest.raises(suture.GraphBreakError) as caught:
        suture.compile(warns_of_negatives, fullgraph=True)(FLOATS)
    assert (caught.value.code, caught.value.lineno) == ("B003", line_of(warns_of_negatives, 4))


def test_iterator_that_the_program_also_holds_is_advanced():
    def skip(x):
        positions, total = iter(range(len(x))), 0.0
        for i in positions:
            total += x[i]
            if x[i] > 0.999:
                print(next(positions))
        return total, list(positions)

    compare(skip, (FLOATS,))


def show_caller():
    print(sys._getframe(1).f_locals["doubled"])


def test_callee_at_a_break_sees_a_dead_local():
    def scan(x):
        for v in x:
            doubled = v * 2  # noqa: F841
            if v > 0.999:
                show_caller()

    compare(scan, (FLOATS,))


def test_loop_resumes_after_a_check_has_failed():
    def scan(x, at):
        total, misses = 0.0, 0
        for i in at:
            try:
                total += x[i]
            except IndexError:
                misses += 1
        return total, misses

    at = np.where(np.arange(5000) % 1000 == 10, 9999, np.arange(5000))
    report = compare(scan, (FLOATS, at))
    assert not report.breaks
    assert sum(region.side_exits for region in report.regions) == 5


def test_loop_is_native_after_an_earlier_check_has_failed():
    def scan(x, at):
        try:
            first = x[int(at[0])]
        except IndexError:
            first = 0.0
        for i in range(len(x)):
            first += x[i]
        return first

    report = compare(scan, (FLOATS, np.array([9999])))
    assert [region.side_exits for region in report.regions if "loop" in [n.op for n in region.graph.nodes]] == [1, 0]


def test_check_keeps_the_work_around_it_fused():
    def root(x):
        doubled = x * 2
        assert len(x) > 1
        if doubled[0] < 0:
            raise ValueError("negative")
        return np.sqrt(doubled)

    report = compare(root, (FLOATS,), (-FLOATS,), fullgraph=True)
    assert "check" in ops(report)
    assert "label" not in ops(report)


def in_every_turn(x, sink):
    count = 0
    for i in range(len(x)):
        sink.write(str(i))
        if i == 4000:
            break
        count += 1
    else:
        count = -1
    for v in x:
        count += v
    return count, i


def with_handlers(x, sink):
    scale, i = 2, 0
    unbound = None
    del unbound
    with contextlib.suppress(KeyError):
        while True:
            i += 1
            try:
                sink.write(str((lambda: scale * i)() // (i % 1000)))
            except ZeroDivisionError:
                scale += 1
            if i == 4500:
                raise KeyError
    return i, scale


def returns_inside(x, sink, *rest, **options):
    for row in x.reshape(50, 100):
        for v in row:
            sink.write("")
            if v == x[4321]:
                return v, rest, options
    return None


def raises_inside(x, sink):
    i = 0
    while i >= 0:
        sink.write("")
        x[i] += 1
        i += 1


@pytest.mark.parametrize("program", [in_every_turn, with_handlers, returns_inside, raises_inside])
def test_loop_that_does_not_pay_goes_back_to_cpython(program):
    compiled = suture.compile(program)
    assert_like_plain(compiled, program, (FLOATS,), through=lambda f, x: f(x, sys.stdout))
    report = suture.report(compiled)
    assert any(item.code == "F001" and "loop" in item.reason for item in report.fallbacks)
    assert sum(item.count for item in report.breaks) < 2500


def test_loop_after_one_that_went_back_is_native():
    compiled = suture.compile(in_every_turn)
    compiled(FLOATS, sys.stdout)
    assert "loop" in ops(suture.report(compiled))


def test_function_may_begin_with_its_loop():
    def halve(x):
        while True:
            x = x / 2
            if x.sum() < 1:
                return x

    assert_stays_native(compare(halve, (FLOATS,), fullgraph=True))
