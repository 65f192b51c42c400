"""A sample of the random Python programs must behave as in CPython, and most of it must be compiled."""

import pytest

from tests.python import compare_programs, loop_programs

BATCH = 100


@pytest.mark.parametrize("first_seed", range(0, 10 * BATCH, BATCH))
def test_random_programs_behave_as_in_cpython(first_seed):
    assert sum(compare_programs.check_seed(seed) for seed in range(first_seed, first_seed + BATCH)) > BATCH // 2


def test_random_loops_behave_as_in_cpython():
    assert sum(loop_programs.check_seed(seed) for seed in range(40)) > 20
