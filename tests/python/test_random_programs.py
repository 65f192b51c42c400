import pytest

from tests.python import loop_programs
from tests.python.compare_programs import compare

BATCH = 100


@pytest.mark.parametrize("first_seed", range(0, 10 * BATCH, BATCH))
def test_random_programs_behave_as_in_cpython(first_seed):
    results = {seed: compare(seed) for seed in range(first_seed, first_seed + BATCH)}
    assert {seed: difference for seed, (difference, _) in results.items() if difference} == {}
    assert sum(runs > 0 for _, runs in results.values()) > BATCH // 2


def test_random_loops_behave_as_in_cpython():
    results = {seed: loop_programs.compare(seed) for seed in range(40)}
    assert {seed: difference for seed, (difference, _) in results.items() if difference} == {}
    assert sum(has_loop for _, has_loop in results.values()) > 20
