"""A sample of what each of the random generators makes."""

import pytest

from tests.numpy import random_calls, random_programs, random_subscripts


@pytest.mark.parametrize(("backend", "seeds"), [("reference", range(500)), ("llvm", range(500, 560))])
def test_random_programs(backend, seeds):
    whole = sum(random_programs.check_seed(seed, backend) for seed in seeds)
    assert whole >= 0.8 * len(seeds)


def test_random_calls():
    assert sum(random_calls.check_seed(seed) for seed in range(1500)) >= 600


def test_random_subscripts():
    assert sum(random_subscripts.check_seed(seed) for seed in range(400)) >= 300
