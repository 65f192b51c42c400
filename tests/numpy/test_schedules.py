"""Arrangements of kernels that only large arrays get, each against NumPy."""

import numpy as np
import pytest

import suture
from tests.support.compare import assert_like_plain
from tests.support.sameness import assert_same


def heat(u):
    for _ in range(11):
        u[1:-1, 1:-1] += 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:] - 4 * u[1:-1, 1:-1])


def shift_far(u):
    u[7:] = u[:-7] * 2 + u[7:]


def shift_back(u):
    u[:-1] = u[1:] - u[:-1]


def ping_pong(u):
    other = u.copy()
    for _ in range(10):
        other[1:-1] = (u[:-2] + u[2:]) / 2
        u[1:-1] = (other[:-2] + other[2:]) / 2
    return other


def blur(u):
    across = np.exp2(np.rint(u[:, :-2] + u[:, 2:]))
    return across[:-4, 1:] + across[2:-2, :-1] + across[4:, 1:]


def mirror(u):
    u[:] = u[::-1] + 1


@pytest.fixture(params=[1, 2, 5])
def threads(request):
    usual = suture.get_num_threads()
    suture.set_num_threads(request.param)
    yield
    suture.set_num_threads(usual)


def matches(compiled, program, array, view=lambda array: array):
    assert assert_like_plain(compiled, program, [view(array)]).error is None
    assert len(suture.report(compiled).regions) == 1


@pytest.mark.parametrize("view", [lambda u: u, lambda u: u[::-1], lambda u: u[3:, ::-1]])
@pytest.mark.parametrize("program", [heat, shift_far, shift_back, ping_pong, blur])
def test_a_dependent_sweep_runs_as_a_wavefront(program, view, threads, schedules):
    compiled = suture.compile(program, fullgraph=True)
    matches(compiled, program, np.random.default_rng(0).random((401, 307)), view)
    assert schedules.count("wavefront") >= 1


@pytest.mark.parametrize("program", [shift_far, shift_back, ping_pong])
def test_sweeps_of_a_vector_run_as_a_wavefront_of_tiles(program, threads, schedules):
    compiled = suture.compile(program, fullgraph=True)
    matches(compiled, program, np.random.default_rng(0).random(150_001))
    assert schedules.count("wavefront") >= 1


def test_wavefronts_serve_all_sizes(threads, schedules):
    compiled = suture.compile(heat, fullgraph=True, dynamic=True)
    for shape in [(400, 300), (5, 9), (4, 20_000), (20_000, 4), (33, 1500)]:
        matches(compiled, heat, np.random.default_rng(0).random(shape))
    assert schedules.count("wavefront") >= 1


def test_a_dependence_without_bound_waits_for_the_whole_sweep(schedules):
    compiled = suture.compile(mirror, fullgraph=True)
    matches(compiled, mirror, np.random.default_rng(0).random((401, 307)))
    assert schedules.count("wavefront") == 0


def look_up(x, table):
    out = np.zeros_like(x)
    inside = x >= 0
    out[inside] = table[x[inside].astype(np.intp)] * 2
    return out


def test_a_lookup_under_a_mask_is_checked_and_made_in_one_pass():
    compiled = suture.compile(look_up, fullgraph=True)
    x, table = np.array([3.0, -1e30, np.nan, 0.0, -7.0] * 20), np.arange(4.0) + 1
    assert_same(compiled(x, table), look_up(x, table))
    [region] = suture.report(compiled).regions
    assert (region.kernels, region.side_exits) == (1, 0)
    x[50] = 4
    with pytest.raises(IndexError, match="index 4 is out of bounds"):
        compiled(x, table)


def test_a_failed_lookup_writes_nothing():
    @suture.compile(fullgraph=True)
    def copy(out, table, index):
        out[:] = table[index]

    out = np.zeros(3)
    with pytest.raises(IndexError):
        copy(out, np.ones(4), np.array([0, 1, 4]))
    assert not out.any()
    assert suture.report(copy).regions[0].side_exits == 1
