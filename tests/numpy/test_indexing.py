"""Basic indexing and assignment, for every slice of a small array and for memory that overlaps."""

import itertools

import numpy as np
import pytest

from tests.numpy.samples import DTYPES, LAYOUTS, WRITEABLE_LAYOUTS, small
from tests.numpy.snippets import assert_compiles, compare_snippet

BOUNDS = [None, -7, -5, -2, -1, 0, 1, 3, 5, 7, 2**62, -(2**70)]
ITEMS = ["1", "-1", "3", ":", "1:", "::-2", "1:2", "2:1", "None", "..."]


@pytest.mark.parametrize("step", [None, 2, -1, -3, 7, 2**63])
@pytest.mark.parametrize("dynamic", [None, True])
def test_every_slice(step, dynamic):
    for start in BOUNDS:
        calls = [{"x": small(n), "start": start, "stop": stop, "step": step} for stop in BOUNDS for n in [0, 1, 5]]
        assert_compiles("x[start:stop:step]", *calls, dynamic=dynamic)


def test_step_turns_symbolic():
    calls = [{"x": small(100), "step": step} for step in range(2, 30)]
    report = assert_compiles("x[step::step] = 0; x[::-step] + 1, np.arange(0, 99, step)", *calls, backend="llvm")
    assert len(report.regions) == 2


@pytest.mark.parametrize("first", ITEMS)
def test_every_subscript(first):
    layouts = itertools.cycle(LAYOUTS.values())
    for count in range(3):
        for rest in itertools.product(ITEMS, repeat=count):
            index = ", ".join([first, *rest])
            call = {"x": next(layouts)(small((4, 3, 2)))}
            assert_compiles(f"x[{index}]", call)
            assert_compiles(f"x[{index}] = 7", call, dynamic=True)


@pytest.mark.parametrize("statement", ["{} = {}", "{} += {}", "{} = {} * 2", "np.negative({1}, out={0})"])
def test_overlapping_slices(statement):
    parts = ["x[:40]", "x[1:41]", "x[39::-1]", "x[::2]", "x[40:]", "x[3:4]", "x[3]"]
    for i, (target, source) in enumerate(itertools.product(parts[:5], parts)):
        backend = "llvm" if i % 3 == 0 else "reference"
        if statement != "{} = {}" or "x[::2]" not in [target, source]:
            assert_compiles(statement.format(target, source), {"x": small(80)}, backend=backend)


def test_copy_between_strides_breaks_only_where_numpys_order_shows():
    steps, breaks = [1, 2, 3, -1, -2], 0
    for to, to_step, start, step in itertools.product(range(9, 15), steps, range(9, 15), steps):
        call = {"x": np.arange(30), "to": to, "to_step": to_step, "start": start, "step": step}
        report, _ = compare_snippet("x[to::to_step][:4] = x[start::step][:4]", [call], dynamic=start % 2 == 0)
        in_numpy, buffered = np.arange(30), np.arange(30)
        in_numpy[to::to_step][:4] = in_numpy[start::step][:4]
        buffered[to::to_step][:4] = buffered[start::step][:4].copy()
        assert len(report.breaks) == (in_numpy != buffered).any(), call
        breaks += len(report.breaks)
    assert breaks


@pytest.mark.parametrize(
    "source", ["x[...] = y; -x", "x += y", "x += 1; y * 2", "z = y + 1; x[1] = 0; y *= z; x.sum()"]
)
def test_arguments_that_overlap(source):
    base = small((9, 8))
    views = [base[:8], base[1:], base[:8].T, base[7::-1]]
    for i, (x, y) in enumerate(itertools.product(views, repeat=2)):
        assert_compiles(source, {"x": x, "y": y}, backend="llvm" if i % 3 == 0 else "reference")


@pytest.mark.parametrize("shape", ["2, -1", "-1, 2, 2", "x.shape[::-1]"])
def test_reshape_is_a_view_for_some_sizes_only(shape):
    calls = [{"x": LAYOUTS["gapped"](small(sizes))} for sizes in [(6, 10), (3, 4), (2, 6), (4, 4), (2, 2), (6, 4)]]
    assert_compiles(f"x.reshape({shape})", *calls, dynamic=True)


def test_arguments_that_come_to_overlap():
    base = small(20)
    calls = [{"x": base[start : start + 8], "y": base[4:12]} for start in [12, 5, 4, 3, 12]]
    assert_compiles("x += y; y * 2", *calls, backend="llvm")


@pytest.mark.parametrize("layout", WRITEABLE_LAYOUTS)
def test_writes_stay_inside_the_view(layout):
    source = "x[1:, ::2] += 1; x[0] = x[-1]; x.T[1] *= 3; x[2, 3] = 50; x"
    calls = [{"x": WRITEABLE_LAYOUTS[layout](small(shape, np.int32))} for shape in [(4, 5), (7, 37)]]
    assert_compiles(source, *calls, backend="llvm")


@pytest.mark.parametrize("target", DTYPES)
@pytest.mark.parametrize("source", ["x[1] = value", "x[1:] = value", "x.fill(value)", "x[:2] = [value, 1]"])
def test_assignment_converts(target, source):
    numbers = [True, 3, -1, 300, 2**63, 2.7, -0.5, np.nan, np.inf]
    scalars = [np.True_, np.int8(3), np.int64(-1), np.int64(300), np.uint64(2**63), np.float32(2.5), np.array(300)]
    for value in numbers + scalars:
        assert_compiles(source, {"x": small(3, target), "value": value}, dynamic=True)


@pytest.mark.parametrize("value", [np.nan, 1e30, 128.0])
def test_element_that_does_not_fit_takes_a_side_exit(value):
    calls = [{"x": small(3, np.int8), "y": np.array([each])} for each in [1.5, value]]
    report, returned = compare_snippet("x[0] = y[0]", calls, backend="llvm", fullgraph=True)
    assert (returned, [region.side_exits for region in report.regions], report.breaks) == (1, [1], [])
