"""Programs and arrays at and past the limits give NumPy's answers or a clear error, and the process lives."""

import gc
import re
from pathlib import Path

import numpy as np
import pytest

import suture
from tests.support.sameness import assert_same

pytestmark = pytest.mark.usefixtures("small_heap")


def program(body, parameters="x"):
    scope = {"np": np, "graph_break": suture.graph_break, "enclose": lambda value: lambda: value}
    exec(f"def f({parameters}):\n" + "".join(f"    {line}\n" for line in body), scope)
    return scope["f"]


def completed_runs():
    return sum(region.runs - region.side_exits for region in suture.report().regions)


@pytest.mark.parametrize("use", ["a", "None", "len(a + a)", "isinstance(x, a)"])
def test_tuples_that_share_their_items_are_not_walked_as_trees(use):
    """The tuple is first one that the region has made, and then one that it takes from before a break."""
    for between in "pass", "graph_break()":
        suture.reset()
        f = program(["a = (np.ndarray,)", *["a = (a, a)"] * 60, between, f"return x + 1, {use}"])
        assert suture.compile(f)(np.zeros(2))[0].tolist() == [1, 1]
        assert completed_runs() == 1


def test_a_loop_may_make_a_tuple_that_shares_its_items():
    f = program(["a = (np.ndarray,)", "for _ in range(60):", "    a = (a, a)", "return x + 1, a"])
    assert suture.compile(f)(np.zeros(2))[0].tolist() == [1, 1]
    assert completed_runs() == 1


@pytest.mark.parametrize("line", ["x = x * 0.5 + 1", "x = x - x.mean()", "x = x[::-1] + 1", "x[1:] += 1"])
def test_a_long_chain_is_one_region(line):
    f = program([line] * 3000 + ["return x"])
    np.testing.assert_allclose(suture.compile(f, fullgraph=True)(np.arange(50.0)), f(np.arange(50.0)), atol=1e-9)
    assert completed_runs() == 1


def test_a_graph_past_the_limit_is_refused_with_a_code():
    # The statements share lines, since the time to record where warnings come from grows with the square of the lines.
    f = program(["x = np.clip(x * 3 + 1, 0, 9) - x; " * 100] * 600 + ["return x"])
    with pytest.raises(suture.GraphBreakError, match="operations") as caught:
        suture.compile(f, fullgraph=True)(np.arange(4.0))
    assert caught.value.code == "B011"


def test_recursion_past_the_inlining_limit_is_one_region():
    def descend(x, depth):
        return x if depth == 0 else descend(x + 1, depth - 1)

    assert suture.compile(descend, fullgraph=True)(np.zeros(2), 800).tolist() == [800, 800]
    assert completed_runs() == 1


@pytest.mark.parametrize("line", ["n = (n * n + m) % 1009", "n = (n + m) // 2 + n % 3", "n = max(n - m, m) + 1"])
def test_a_size_expression_that_keeps_growing_gives_the_right_answer(line):
    f = program(["n, m = x.shape", *[line] * 2000, "return x[: n % 3 + 1] + 1"])
    compiled = suture.compile(f, dynamic=True)
    for shape in (5, 7), (6, 4):
        assert_same(compiled(np.ones(shape)), f(np.ones(shape)))
    assert completed_runs() >= 1


@pytest.mark.parametrize("line", ["t = [t]", "t = (t, 1)", "t = {'k': t}", "t = iter([t])", "t = enclose(t)"])
def test_deeply_nested_objects_do_not_exhaust_the_stack(line):
    f = program(["t = x + 1", *[line] * 8000, "return x * 2, t"])
    assert suture.compile(f)(np.ones(2))[0].tolist() == [2, 2]


def available_bytes():
    return int(re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[1]) << 10


@pytest.mark.skipif(available_bytes() < 6 << 30, reason="needs 6 GiB")
@pytest.mark.parametrize("dynamic", [False, True])
def test_more_elements_than_32_bits_can_count(dynamic):
    def f(x, at):
        y = x + 1
        return y, y.sum(dtype=np.int64), y.argmax(), y[at], y.reshape(-1, 8)[-1] * 2, np.count_nonzero(y)

    size = 2**31 + 64
    x = np.zeros(size, np.int8)  # Untouched pages take no memory.
    x[-3] = 5
    y, total, largest, taken, row, count = suture.compile(f, fullgraph=True, dynamic=dynamic)(
        x, np.array([size - 3, 0])
    )
    assert (y[-4:].tolist(), total, largest, count) == ([1, 6, 1, 1], size + 5, size - 3, size)
    assert (taken.tolist(), row.tolist()) == ([6, 1], [2, 2, 2, 2, 2, 12, 2, 2])
    assert completed_runs() == 1


TOO_LARGE = {
    "result": lambda x, n: np.ones((n, n)) + x[0],
    "temporary": lambda x, n: np.sort(np.ones((n, n)) + x[0])[0, 0],
    "broadcast": lambda x, n: np.broadcast_to(x[0], (n, 1)) * np.broadcast_to(x[1], n),
    "product": lambda x, n: np.broadcast_to(x, (n, 4)) @ np.broadcast_to(x, (n, 4)).T,
    "repeat": lambda x, n: np.repeat(x, n * n // 8),
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("n", [2**23 + 2**22, 2**31, 2**32])
@pytest.mark.parametrize("name", TOO_LARGE)
def test_an_array_too_large_to_make_raises_as_in_numpy(name, n, dynamic):
    f, x = TOO_LARGE[name], np.ones(4)
    with pytest.raises((MemoryError, ValueError)) as expected:
        f(x, n)
    compiled = suture.compile(f, dynamic=dynamic)
    assert_same(compiled(x, 4), f(x, 4))
    assert completed_runs() == 1
    with pytest.raises(MemoryError if issubclass(expected.type, MemoryError) else ValueError):
        compiled(x, n)
    assert_same(compiled(x, 4), f(x, 4))


def executable_bytes():
    """Of anonymous mappings."""
    ranges = re.findall(r"^(\w+)-(\w+) r.xp 0+ 00:00 0 *$", Path("/proc/self/maps").read_text(), re.MULTILINE)
    return sum(int(end, 16) - int(start, 16) for start, end in ranges)


def test_the_machine_code_of_dropped_functions_is_freed():
    gc.collect()
    before, functions = executable_bytes(), []
    for k in range(300):
        functions.append(suture.compile(program([f"return x * {k}.25 + 1"]), fullgraph=True))
        functions[-1](np.ones(100))
    assert executable_bytes() >= before + 300 * 4096
    functions.clear()
    gc.collect()
    assert executable_bytes() <= before + 64 * 4096  # The most recent are kept.


@pytest.mark.parametrize("backend", ["llvm", "reference"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8", "c16"])
def test_an_array_may_start_at_any_address(dtype, backend):
    def f(x):
        x[::2] += 1
        return x @ x.T, x.sum(0), x[[3, 1]], np.sort(x[0])

    expected = (np.arange(48 * 48).reshape(48, 48) % 3).astype(dtype)
    unaligned = np.zeros(expected.nbytes + 1, np.uint8)[1:].view(dtype).reshape(48, 48)
    unaligned[:] = expected
    np.testing.assert_equal(suture.compile(f, fullgraph=True, backend=backend)(unaligned), f(expected))
    np.testing.assert_equal(unaligned, expected)
    assert completed_runs() == 1
