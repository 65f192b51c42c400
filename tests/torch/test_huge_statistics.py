"""Means and variances are finite wherever eager's are, even if a plain sum of the elements overflows."""

import pytest
import torch
import torch.nn.functional as F

from tests.support.compare import assert_native


@pytest.mark.parametrize("size", [1.0, 1e-200, 1e152, 1e200, 1e307])
@pytest.mark.parametrize("spread", [0.0, 0.2])
def test_the_mean_and_variance_of_float64(size, spread):
    x = (0.7 + spread * torch.rand(1000, 2, dtype=torch.float64)) * size
    assert_native(lambda x: [each / size for each in (*torch.var_mean(x, 0), x.std(0))], x)


@pytest.mark.parametrize("size", [1e17, 1e30, 1e37])
def test_batch_norm_in_training(size):
    def normalize(x, mean, variance):
        return F.batch_norm(x, mean, variance, training=True)

    assert_native(normalize, torch.rand(10, 2, 100) * size, torch.zeros(2), torch.ones(2))
