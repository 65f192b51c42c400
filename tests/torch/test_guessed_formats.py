"""Results have eager's strides even along axes of extent 1, from which later layers guess the memory format."""

import pytest
import torch
import torch.nn.functional as F

from tests.support.compiling import compile_always, runs

OPERATIONS = {
    "tril": lambda x: x.tril(),
    "index_select": lambda x: x.index_select(0, torch.tensor([1, 0])),
    "gather": lambda x: x.gather(1, torch.zeros_like(x, dtype=torch.int64)),
    "threshold": lambda x: F.threshold(x, 0.5, 0),
    "rrelu": F.rrelu,
    "huber": lambda x: F.huber_loss(x, x.flip(0), reduction="none"),
    "soft margin": lambda x: F.soft_margin_loss(x, x, reduction="none"),
    "cross-entropy": lambda x: F.binary_cross_entropy(x, x, reduction="none"),
    "logistic": lambda x: F.binary_cross_entropy_with_logits(x, x, reduction="none"),
}


@pytest.mark.parametrize("shape", [(2, 1, 4, 4), (2, 3, 1, 1)])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("name", OPERATIONS)
def test_an_image_with_two_formats_gives_eagers_strides(name, layout, shape):
    x = torch.empty(shape, memory_format=layout).uniform_()
    actual, expected = compile_always(OPERATIONS[name], fullgraph=True)(x), OPERATIONS[name](x)
    torch.testing.assert_close(actual, expected)
    assert (actual.stride(), runs()) == (expected.stride(), [1])
