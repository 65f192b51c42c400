"""Native loops: each program must give what it gives uncompiled, from one region that holds a `loop`."""

import math
import threading

import numpy as np
import pytest

import suture
from tests.support.arrays import RNG, floats
from tests.support.compare import compare_whole
from tests.support.compiling import ops
from tests.support.sameness import assert_same
from tests.support.signals import alarm


def total(x):
    s = 0.0
    for i in range(len(x)):
        s += x[i]
    return s


def count_and_best(x):
    count, best, where = 0, -math.inf, None
    for i in range(x.shape[0]):
        if x[i] > 1:
            count += 1
        if x[i] > best:
            best, where = x[i], i
    return count, best, where


def stencil(u, steps):
    for _ in range(steps):
        u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])


def swapped(u, steps):
    u, v = u.copy(), u.copy()
    for _ in range(steps):
        v[1:-1] = 0.5 * (u[:-2] + u[2:])
        u, v = v, u
    return u, v


def swapped_arguments(u, v, steps):
    for _ in range(steps):
        v[1:-1] = 0.5 * (u[:-2] + u[2:])
        u, v = v, u
    return u


def rebound(y, steps):
    for step in range(steps):
        k = np.sin(y) + step
        y = y + 0.01 * k
    return y


def triangular_solve(lower, b):
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - lower[i, :i] @ x[:i]) / lower[i, i]
    return x


def cholesky(a):
    n = a.shape[0]
    a = a @ a.T + n * np.eye(n)
    lower = np.zeros((n, n))
    for i in range(n):
        for j in range(i + 1):
            s = 0.0
            for k in range(j):
                s += lower[i, k] * lower[j, k]
            lower[i, j] = math.sqrt(a[i, i] - s) if i == j else (a[i, j] - s) / lower[j, j]
    return lower


def elimination(a):
    n = len(a)
    for k in range(n - 1):
        a[k + 1 :, k] /= a[k, k] + n
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]


def edit_distance(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), np.int32)
    for i in range(len(a) + 1):
        for j in range(len(b) + 1):
            if i == 0 or j == 0:
                table[i, j] = i + j
            elif a[i - 1] == b[j - 1]:
                table[i, j] = table[i - 1, j - 1]
            else:
                table[i, j] = 1 + min(table[i - 1, j], table[i, j - 1], table[i - 1, j - 1])
    return table[-1, -1]


def search(x, limit):
    for i, value in enumerate(x):
        if value < 1:
            continue
        if value > limit:
            return i
    return None


def for_else(x, limit):
    for value in x:
        if value > limit:
            break
    else:
        value = -1.0
    return value


def converge(x):
    turns = 0
    while np.abs(x - 1).max() > 1e-9 and turns < 100:
        x = np.sqrt(x)
        turns += 1
    return x, turns


def previous(x):
    for _ in range(100):
        old = x
        x = np.cos(x)
        if np.linalg.norm(x - old) < 1e-3:
            break
    return x, old


def insertion_sort(x):
    for i in range(1, len(x)):
        value, j = x[i], i - 1
        while j >= 0 and x[j] > value:
            x[j + 1] = x[j]
            j -= 1
        x[j + 1] = value


def mandelbrot(out, turns):
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            c, z, n = complex(-2 + 0.3 * i, -1 + 0.2 * j), 0j, 0
            while n < turns and abs(z) <= 2:
                z = z * z + c
                n += 1
            out[i, j] = n


def sieve(n):
    prime = np.ones(n, bool)
    for i in range(2, n):
        if prime[i]:
            for j in range(i * i, n, i):
                prime[j] = False
    return prime


def windows(x, width):
    out = np.empty(len(x))
    for i in reversed(range(len(x))):
        out[i] = x[max(i - width, 0) : i + 1].mean() + x[i - 1] + x[(i + 1) % len(x)]
    return out


def blocks(x):
    for i in range(0, len(x), 4):
        x[i : i + 4] -= x[i : i + 4].max()


def sparse_product(starts, columns, values, x):
    y = np.zeros(len(starts) - 1)
    for row in range(len(y)):
        for k in range(starts[row], starts[row + 1]):
            y[row] += values[k] * x[columns[k]]
    return y


def checksum(data):
    crc, state = 0xFFFF, 1
    for byte in data:
        crc ^= int(byte)
        for _ in range(8):
            crc = (crc >> 1) ^ 0x8408 if crc & 1 else crc >> 1
        state = (state * 1103515245 + crc) % 2**31
    return crc, state


def pairs(x, y):
    return sum(a * b for a, b in zip(x, y, strict=False))


def particle(x, steps):
    body = Body(x * 1)
    for _ in range(steps):
        body.advance(0.1)
    return body.position, body.time


class Body:
    def __init__(self, position):
        self.position, self.time = position, 0.0

    def advance(self, dt):
        self.position = self.position + dt * np.cos(self.position + self.time)
        self.time += dt


def deep(x):
    s = 0
    for a in range(2):
        for b in range(3):
            for c in range(2):
                for d in range(b, 3):
                    for e in range(2):
                        for f in range(len(x)):
                            s += x[f] * (a + b - c) + d * e
    return s


def two_names(x):
    for _ in range(100):
        new = np.cos(x)
        change = np.abs(new - x).max()
        x = new
        if change < 1e-3:
            break
    return new, x, new is x


def carried_view(x):
    for _ in range(20):
        x = (x.reshape(7, 7) * 0.99 + x[0]).ravel()
    return x


def shortest_row(rows):
    best, least = None, np.inf
    for row in rows:
        if (length := row @ row) < least:
            best, least = row, length
    best *= 2
    return best


def containers(x):
    pair, state = [x, 1.0], {"x": x + 1, "turns": 0}
    for _ in range(20):
        pair = [pair[0] * 0.5 + state["x"], pair[1] + 1]
        state = {"x": np.cos(state["x"]), "turns": state["turns"] + 1}
    return pair, state["x"], state["turns"]


PROGRAMS = [
    (two_names, [(floats(40),), (floats(3),)]),
    (carried_view, [(floats(7, 7),)]),
    (shortest_row, [(floats(20, 5),), (floats(25, 40),)]),
    (containers, [(floats(40),)]),
    (total, [(floats(n),) for n in (20, 30, 0, 1)] + [(floats(20).astype("f4"),)]),
    (count_and_best, [(floats(n),) for n in (20, 31)] + [(np.full(20, np.nan),)]),
    (stencil, [(floats(9, 12), n) for n in (10, 13, 0)]),
    (swapped, [(floats(50), n) for n in (10, 11, 12)] + [(floats(5), 11)]),
    (swapped_arguments, [(floats(50), floats(50), n) for n in (10, 11, 12)]),
    (rebound, [(floats(3), 20), (floats(100), 21), (floats(100), 0), (floats(100), 1)]),
    (triangular_solve, [(floats(n, n) + np.eye(n) * n, floats(n)) for n in (12, 19)]),
    (cholesky, [(floats(n, n),) for n in (6, 11)]),
    (elimination, [(floats(n, n),) for n in (12, 19)]),
    (edit_distance, [(RNG.integers(0, 3, n), RNG.integers(0, 3, m)) for n, m in ((9, 12), (14, 10))]),
    (search, [(floats(30), limit) for limit in (1.4, 2.0, 0.0)]),
    (for_else, [(floats(30), limit) for limit in (1.4, 2.0, 0.0)]),
    (converge, [(floats(40),), (np.ones(40),), (floats(4),)]),
    (previous, [(floats(40),), (np.full(40, 0.739085),)]),
    (insertion_sort, [(floats(n),) for n in (20, 25)]),
    (mandelbrot, [(np.zeros((10, 11), np.int32), n) for n in (20, 30)]),
    (sieve, [(n,) for n in (50, 200)]),
    (windows, [(floats(n), 3) for n in (20, 25)]),
    (blocks, [(floats(n),) for n in (40, 43, 48)]),
    (sparse_product, [(np.arange(0, 33, 3), RNG.integers(-5, 5, 30), floats(30), floats(5))]),
    (checksum, [(RNG.integers(0, 256, 20, np.uint8),)]),
    (pairs, [(floats(20), floats(25)), (floats(30), floats(21))]),
    (particle, [(floats(40), 12), (floats(40), 15)]),
    (deep, [(floats(10),)]),
]


@pytest.mark.parametrize("backend", ["llvm", "reference"])
@pytest.mark.parametrize(("fn", "calls"), PROGRAMS, ids=[fn.__name__ for fn, _ in PROGRAMS])
def test_program_is_a_native_loop(fn, calls, backend):
    report = compare_whole(fn, *calls, backend=backend)
    assert "loop" in ops(report)
    assert [region.side_exits for region in report.regions] == [0] * len(report.regions)


def test_custom_backend_is_given_the_loop():
    report = compare_whole(converge, (floats(40),), (np.ones(40),), backend=lambda graph, inputs: graph)
    assert "loop" in ops(report)


def test_graph_does_not_grow_with_the_turns():
    sizes = {len(suture.explain(stencil)(floats(5, 5), steps).regions[0].graph.nodes) for steps in (20, 20_000)}
    assert len(sizes) == 1


@pytest.mark.parametrize("fn", [total, triangular_solve, elimination, edit_distance])
def test_bounds_checks_are_hoisted(fn):
    assert "check" not in ops(compare_whole(fn, *dict(PROGRAMS)[fn], dynamic=True))


@pytest.mark.parametrize("backend", ["llvm", "reference"])
def test_index_error_keeps_earlier_writes_only(backend):
    def histogram(counts, indices):
        for i in range(len(indices)):
            counts[0] += 100
            counts[indices[i]] += 1

    good = RNG.integers(-5, 5, 20)
    report = compare_whole(
        histogram, (np.zeros(5), good), (np.zeros(5), np.where(np.arange(20) == 11, 5, good)), backend=backend
    )
    assert [(region.runs, region.side_exits) for region in report.regions] == [(2, 1)]


def test_loop_that_runs_off_the_end_raises_where_python_does():
    def shift(x, n):
        for i in range(n):
            x[i] = x[i + 1]

    assert "loop" in ops(
        compare_whole(shift, (floats(20), 19), (floats(20), 20), (floats(20), 18), (floats(20), 10**18))
    )


def test_int_that_outgrows_64_bits_goes_on_in_python():
    def grow(x):
        product = 1
        for i in range(len(x)):
            product *= 1000 + i
            x[i] += 1
        return product

    report = compare_whole(grow, (floats(20),))
    assert report.regions[0].side_exits == 1


def test_raise_on_one_path_is_a_side_exit():
    def validated(x):
        for i, value in enumerate(x):
            if value < 0:
                raise ValueError(f"item {i} is {value}")
            x[i] = 1 / math.sqrt(value)

    report = compare_whole(
        validated, (floats(20),), (np.where(np.arange(20) == 7, -1.0, 4.0),), (np.arange(20.0)[::-1].copy(),)
    )
    assert [(region.runs, region.side_exits) for region in report.regions] == [(3, 2)]


def test_handler_around_a_failing_turn_goes_on_with_the_loop():
    def tolerant(x, indices):
        missed = 0
        for i in range(len(indices)):
            try:
                x[indices[i]] += i
            except IndexError:
                missed += 1
        return missed

    assert "loop" in ops(compare_whole(tolerant, (floats(5), np.arange(20) % 7)))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("lag", "side_exits"), [(0, 0), (7, 0), (20, 0), (21, 1), (-1, 1), (-(2**62), 1)])
def test_an_index_that_moves_with_the_counter_wraps_and_is_checked(dynamic, lag, side_exits):
    def lagged(x, lags):
        for i in range(len(x)):
            x[i] += x[i - lags[i]]

    report = compare_whole(lagged, (floats(20), np.full(20, lag)), dynamic=dynamic)
    assert "loop" in ops(report)
    assert report.regions[0].side_exits == side_exits


def test_loop_over_python_objects_is_unrolled():
    def horner(x, coefficients):
        y = np.zeros_like(x)
        for i in range(len(coefficients)):
            y = y * x + coefficients[i]
        return y

    assert "loop" not in ops(compare_whole(horner, (floats(5), [0.5] * 12)))


def test_result_of_a_loop_can_pick_a_python_object():
    def levels(x, names):
        depth = 0
        for _ in range(10):
            x, depth = x * 2, depth + 1
        return x, names[depth]

    assert "loop" not in ops(compare_whole(levels, (floats(5), list("abcdefghijklm"))))


def test_locals_named_after_the_loop_are_kept():
    @suture.compile
    def formula(x):
        for i in range(20):
            x = x + i
        return eval("x * i")

    assert_same(formula(np.zeros(3)), np.full(3, 190.0 * 19))
    assert "loop" in ops(suture.report(formula))


def spin(x, state):
    while x[0] >= 0 and not state.stop:
        x[0] += 1
    return x[0]


class Flag:
    stop = False


@pytest.fixture
def compiled_spin():
    compiled = suture.compile(spin, fullgraph=True)
    compiled(np.array([-1.0]), Flag())
    yield compiled
    assert suture.report(compiled).regions[0].side_exits == 1


def test_signal_interrupts_an_endless_loop(compiled_spin):
    def interrupt(*_):
        raise KeyboardInterrupt

    x = np.zeros(1)
    with pytest.raises(KeyboardInterrupt), alarm(interrupt, 0.1):
        compiled_spin(x, Flag())
    assert x[0] > 0


def test_loop_sees_what_a_signal_handler_sets(compiled_spin):
    state = Flag()
    with alarm(lambda *_: setattr(state, "stop", True), 0.1):
        assert compiled_spin(np.zeros(1), state) > 0


def test_loop_sees_what_another_thread_sets(compiled_spin):
    def stop_once_begun():
        while not x[0] and not has_ended.wait(0.01):
            pass
        state.stop = True

    x, state, has_ended = np.zeros(1), Flag(), threading.Event()
    thread = threading.Thread(target=stop_once_begun)
    thread.start()
    try:
        assert compiled_spin(x, state) > 0
    finally:
        has_ended.set()
        thread.join()
