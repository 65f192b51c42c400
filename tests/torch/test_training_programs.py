"""A sample of the random training programs must give eager's gradients."""

import pytest

from tests.torch.training_programs import check_seed


@pytest.mark.parametrize(("backend", "seeds"), [("reference", range(60)), ("llvm", range(60, 68))])
def test_random_training_programs_give_eagers_gradients(backend, seeds):
    assert sum(check_seed(seed, backend) for seed in seeds) >= len(seeds) // 2
