"""Recursion that the data decides: each program must give what it gives uncompiled, from one region."""

import sys
import traceback

import numpy as np
import pytest

import suture
from tests.support.compare import compare
from tests.support.compiling import compile_always, ops, side_exits
from tests.support.signals import alarm, time_out

FLOATS = np.random.default_rng(0).random(200)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def scaled_fibonacci(x):
    return x * fibonacci(15)


def ackermann(m, n):
    if m == 0:
        return n + 1
    return ackermann(m - 1, 1) if n == 0 else ackermann(m - 1, ackermann(m, n - 1))


def ackermann_of_data(x):
    return ackermann(int(x[0] * 4), 3)


def quicksort(a, low=0, high=None):
    high = len(a) if high is None else high
    if high - low < 2:
        return
    cut = low
    for i in range(low, high - 1):
        if a[i] < a[high - 1]:
            a[i], a[cut] = a[cut], a[i]
            cut += 1
    a[cut], a[high - 1] = a[high - 1], a[cut]
    quicksort(a, low, cut)
    quicksort(a, cut + 1, high)


def merge_sort(a):
    if len(a) <= 1:
        return a
    left, right = merge_sort(a[: len(a) // 2]), merge_sort(a[len(a) // 2 :])
    out = np.empty(len(a))
    i = j = 0
    for k in range(len(a)):
        if j == len(right) or (i < len(left) and left[i] <= right[j]):
            out[k] = left[i]
            i += 1
        else:
            out[k] = right[j]
            j += 1
    return out


def merge_sort_of_a_copy(x):
    return merge_sort(x * 2)


def merge_lists(items):
    if len(items) <= 1:
        return items
    left, right = merge_lists(items[: len(items) // 2]), merge_lists(items[len(items) // 2 :])
    out, i, j = [], 0, 0
    while i < len(left) and j < len(right):
        if left[i] <= right[j]:
            out.append(left[i])
            i += 1
        else:
            out.append(right[j])
            j += 1
    return out + left[i:] + right[j:]


def merge_sort_of_a_list(x):
    return merge_lists([float(v) for v in x])


def masked_quicksort(a):
    if len(a) <= 1:
        return a
    pivot = a[0]
    return np.concatenate((masked_quicksort(a[a < pivot]), a[a == pivot], masked_quicksort(a[a > pivot])))


def queens(x):
    def place(columns, row):
        if row == len(columns):
            return 1
        count = 0
        for column in range(len(columns)):
            for earlier in range(row):
                if columns[earlier] == column or abs(columns[earlier] - column) == row - earlier:
                    break
            else:
                columns[row] = column
                count += place(columns, row + 1)
        return count

    return place(np.zeros(6, np.int64), 0)


def flood(x):
    grid, visits, order = (x[:196] > 0.3).reshape(14, 14), 0, []

    def fill(i, j):
        nonlocal visits
        if 0 <= i < 14 and 0 <= j < 14 and grid[i, j]:
            grid[i, j] = False
            visits += 1
            order.append((i, j))
            for di, dj in ((1, 0), (0, 1), (-1, 0), (0, -1)):
                fill(i + di, j + dj)

    fill(0, 0)
    return grid, visits, order


def find(parent, node):
    if parent[node] != node:
        parent[node] = find(parent, parent[node])
    return parent[node]


def union_find(x):
    parent = np.arange(60)
    for k in range(0, 100, 2):
        parent[find(parent, int(x[k] * 60))] = find(parent, int(x[k + 1] * 60))
    return parent


def is_even(n):
    return True if n == 0 else is_odd(n - 1)


def is_odd(n):
    return False if n == 0 else is_even(n - 1)


def mutual(x):
    return is_even(int(x[0] * 100))


def fourier(x):
    if len(x) == 1:
        return x.astype(np.complex128)
    even, odd = fourier(x[::2]), fourier(x[1::2])
    odd = odd * (np.arange(len(odd)) * 1j)
    return np.concatenate((even + odd, even - odd))


def transform(x):
    return fourier(np.floor(x[:128] * 4))


def integral(x):
    def refine(a, b, depth):
        middle = (a + b) / 2
        if depth == 0 or abs(a * a + b * b - 2 * middle * middle) < x[0] * 1e-4:
            return (b - a) * middle * middle, 1
        (left, m), (right, n) = refine(a, middle, depth - 1), refine(middle, b, depth - 1)
        return left + right, m + n

    return refine(0.0, 3.0, 20)


PROGRAMS = [
    *(scaled_fibonacci, ackermann_of_data, quicksort, merge_sort, merge_sort_of_a_copy, merge_sort_of_a_list),
    *(masked_quicksort, queens, flood, union_find, mutual, transform, integral),
]


@pytest.mark.parametrize("backend", ["llvm", "reference"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_recursion_is_one_region(program, backend):
    report = compare(program, (FLOATS,), (FLOATS[::-1].copy(),), fullgraph=True, backend=backend)
    [region] = report.regions
    assert "loop" in ops(report)
    assert region.side_exits == 0


def test_decorated_function_calls_itself():
    @compile_always(fullgraph=True)
    def height(left, right, node):
        return 0 if node < 0 else 1 + max(height(left, right, left[node]), height(left, right, right[node]))

    children = np.append(np.arange(1, 100), -1)
    assert height(children, np.full(100, -1), 0) == 100
    assert [region.runs for region in suture.report(height).regions] == [1]


def test_short_recursion_that_the_guards_decide_is_inlined():
    def power(x, n):
        return x if n == 1 else x * power(x, n - 1)

    assert "loop" not in ops(compare(power, (FLOATS, 4), fullgraph=True))


def test_endless_recursion_raises():
    def descend(counts, depth):
        counts[0] += 1
        return descend(counts, depth + 1) + 1 if counts[0] > 0 else 0

    counts = np.zeros(1, np.int64)
    compiled = compile_always(descend)
    with pytest.raises(RecursionError):
        compiled(counts, 0)
    assert counts[0] >= sys.getrecursionlimit() // 2
    assert side_exits(compiled) == 1


def fails_deep_inside(a, log, node):
    """Every kind of object that a caller can hold is alive when the index goes out of range."""
    rest, doubled, pair, seen = a[1:], a[:3] * 2, (node, a[0]), [node] * 70
    for step in range(1, int(a[0] * 2) + 2):
        try:
            log[node] += step
            fails_deep_inside(rest, log, node + 1)
        except IndexError:
            if node % 7:
                raise
        seen.append(step)
        log[node] += doubled.sum() + pair[1] + len(seen) + len(rest)
        if log[node] > 0:
            break


def test_side_exit_rebuilds_the_callers():
    report = compare(fails_deep_inside, (FLOATS, np.zeros(40), 0))
    assert report.regions[0].side_exits == 1
    assert "loop" in [node.op for node in report.regions[0].graph.nodes]


def test_traceback_has_a_frame_for_each_caller():
    def walk(a, i):
        return a[i] + walk(a, i + 1) if a[i] >= 0 else 0.0

    def depth_of_error(function):
        with pytest.raises(IndexError) as caught:
            function(FLOATS[:50], 0)
        return [frame.name for frame in traceback.extract_tb(caught.tb)].count("walk")

    compiled = compile_always(walk)
    assert depth_of_error(compiled) == depth_of_error(walk) == 51
    assert side_exits(compiled) == 1


def test_signal_ends_a_long_recursion():
    compiled = compile_always(lambda x: fibonacci(int(x[0])), fullgraph=True)
    assert compiled(np.array([10])) == 55
    with pytest.raises(TimeoutError), alarm(time_out, 0.2):
        compiled(np.array([90]))
