import pytest

from tests.torch.training_programs import compare


@pytest.mark.parametrize(("backend", "seeds"), [("reference", range(60)), ("llvm", range(60, 68))])
def test_random_training_programs_give_eagers_gradients(backend, seeds):
    results = {seed: compare(seed, backend) for seed in seeds}
    assert {seed: difference for seed, (difference, _) in results.items() if difference} == {}
    assert sum(backward_runs > 0 for _, backward_runs in results.values()) >= len(seeds) // 2
