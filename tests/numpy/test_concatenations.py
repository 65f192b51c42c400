"""Large elementwise work on rolls, pads and concatenations, which is cut at their seams, and scans, which fuse."""

import random

import numpy as np
import pytest

import suture
from tests.support.compare import assert_like_plain
from tests.support.sameness import assert_same
from tests.support.seeds import noting

SIZE = 288
JOINS = [
    "np.roll({a}, {shift}, {axis})",
    "np.roll({a}, ({shift}, 1), (0, 1))",
    "np.pad({a}, 1)[{edge}, 1:-1]",
    "np.pad({a}, 1, 'edge')[1:-1, {edge}]",
    "np.concatenate([-{a}[:, 144:], {b}[:, :144]], 1)",
    "np.concatenate([{a}[:100], {b}[100:] * 2])",
    "np.concatenate([{a}, {b}])[200 : 200 + SIZE]",
    "{a}.T",
    "{a}",
]
STATEMENTS = ["{c} = {e}", "{c} = {e}", "{c} += {e}", "{c}[1:] = ({e})[:-1]", "{c} = {c} - ({e}).max(0)"]


def random_program(seed):
    rng = random.Random(seed)

    def join():
        names = {name: rng.choice("xyz") for name in "ab"}
        numbers = {"shift": rng.choice([-1, 1, 1, 40]), "axis": rng.choice([0, 1])}
        return rng.choice(JOINS).format(edge=rng.choice([":-2", "2:"]), **names, **numbers)

    def statement():
        expression = " + ".join(rng.choice([join(), f"{join()} * 3"]) for _ in range(rng.randint(1, 3)))
        return rng.choice(STATEMENTS).format(c=rng.choice("xyz"), e=expression)

    body = "".join(f"        {statement()}\n" for _ in range(rng.randint(1, 3)))
    return f"def f(x, y, z):\n    for _ in range({rng.choice([1, 2, 10])}):\n{body}    return x, y, z + {join()}"


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_of_joins_give_numpys_answers(seed):
    """Strides may differ, since NumPy puts a large result in the memory of a temporary operand."""

    def arrays():
        x, y, z = np.random.default_rng(seed).integers(0, 99, (3, SIZE, SIZE), np.int32)
        return x.copy(), y.copy(), z.copy("CF"[seed % 4 == 0])

    exec(source := random_program(seed), scope := {"np": np, "SIZE": SIZE})
    with noting(source):
        assert assert_like_plain(suture.compile(scope["f"]), scope["f"], arrays(), strides=False).error is None
    assert any(region.runs for region in suture.report().regions)


@pytest.mark.parametrize("seed", range(40, 60))
def test_parts_that_are_cut_for_symbolic_sizes_serve_small_ones(seed):
    source = random_program(seed).replace("144", "2").replace("100", "3").replace("200 : 200 + SIZE", "1 : 1 + len(x)")
    exec(source, scope := {"np": np})
    compiled = suture.compile(scope["f"], dynamic=True, fullgraph=True)
    for size in SIZE, SIZE + 1, 81, 41, 5, 4, 3:
        arrays = [x.copy() for x in np.random.default_rng(seed).integers(0, 99, (3, size, size))]
        with noting(source):
            assert assert_like_plain(compiled, scope["f"], arrays, strides=False).error is None
    assert suture.report().regions[0].runs >= 2


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_periodic_stencil_stores_no_copy(dynamic):
    def laplacian(u):
        return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u

    compiled = suture.compile(laplacian, fullgraph=True, dynamic=dynamic)
    for shape in (SIZE, SIZE + 1), (3, 4), (3, 2), (2, 3), (1, 5):
        u = np.random.default_rng(0).random(shape)
        assert_same(compiled(u), laplacian(u))
    assert suture.report().regions[0].kernels == 9


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "u8"])
def test_scans_are_exactly_numpys_and_share_one_kernel(dtype, axis, dynamic):
    def f(x):
        totals = np.add.accumulate(x * 3, axis, dtype)
        return totals, np.maximum.accumulate(totals, axis) - np.minimum.accumulate(x, axis), x.cumprod(axis, dtype)

    x = (np.random.default_rng(0).random((301, 259)) * 2.5).astype(dtype)
    if x.dtype.kind == "f":
        x[0, 0], x[200, 100] = -0.0, np.nan
    actual, expected = suture.compile(f, fullgraph=True, dynamic=dynamic)(x), f(x)
    np.testing.assert_equal(actual, expected)
    assert np.signbit(actual[0][0, 0]) == np.signbit(expected[0][0, 0])
    assert suture.report().regions[0].kernels == 1
