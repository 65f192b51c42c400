"""A sample of the programs of random_programs.py."""

import pytest
from random_programs import check_seed


@pytest.mark.parametrize(("backend", "seeds"), [("reference", range(600)), ("llvm", range(600, 700))])
def test_random_programs(backend, seeds):
    whole = sum(check_seed(seed, backend) for seed in seeds)
    assert whole >= 0.9 * len(seeds)
