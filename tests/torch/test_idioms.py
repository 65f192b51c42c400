"""What models use besides operators: old constructors, `torch.cond`, checkpoints and the switches of attention."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.checkpoint import checkpoint

import suture
from tests.support.compare import compare
from tests.support.sameness import assert_same


def assert_whole(function, *arguments):
    [region] = compare(function, arguments, fullgraph=True).regions
    assert (region.runs, region.side_exits) == (1, 0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + torch.Tensor([1, 2, 3]),
        lambda x: torch.Tensor((2, 3)) * x[0, 0],
        lambda x: (torch.Tensor(2, 3).fill_(2) + x, torch.Tensor(), torch.Tensor(x.shape).zero_()),
        lambda x: (x[torch.LongTensor([1, 0])], torch.LongTensor([1.5]), torch.IntTensor(4).zero_()),
        lambda x: (x + 1, torch.BoolTensor([[True], [False]]), torch.DoubleTensor([0.1]), torch.FloatTensor([])),
        lambda x: x + torch.FloatTensor(np.arange(3.0)),
        lambda x: (x.double().new([1, 2]), x.long().new(2, 1).zero_(), x.new(x.size()).fill_(1), x.new()),
        lambda x: (x.type(torch.LongTensor), x.type(torch.FloatTensor), (x + 1).type(x.double().type())),
    ],
)
def test_old_constructors(function):
    assert_whole(function, torch.rand(2, 3) * 4)


def test_an_old_constructor_shares_an_array_of_its_dtype():
    def double(array):
        return torch.FloatTensor(array).mul_(2)

    array = np.ones(3, np.float32)
    assert np.shares_memory(suture.compile(double, fullgraph=True)(array).numpy(), array)
    assert array.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.Tensor(x),
        lambda x: torch.LongTensor(x),
        lambda x: torch.Tensor(-1),
        lambda x: torch.Tensor(1.5),
        lambda x: torch.Tensor(True),
        lambda x: torch.Tensor([[1], [2, 3]]),
        lambda x: torch.ByteTensor([300]),
        lambda x: x.new([1], device="cpu"),
    ],
)
def test_other_forms_of_old_constructors_are_left_to_pytorch(function):
    compare(function, (torch.rand(2, 3),))


def test_cond_takes_either_branch_in_one_region():
    def function(x):
        return torch.cond(x.sum() > 0, torch.sin, lambda x: x * 2, (x,)) + 1

    compiled = suture.compile(function, fullgraph=True)
    assert_same(compiled(torch.ones(3)), torch.ones(3).sin() + 1)
    assert_same(compiled(-torch.ones(3)), -torch.ones(3))
    assert [(region.runs, region.side_exits) for region in suture.report(compiled).regions] == [(2, 0)]


def test_cond_with_gradients_is_left_to_autograd():
    def function(a, b):
        return torch.cond(torch.tensor(len(a) > 2), lambda a, b: a * 2, lambda a, b: b * 3, (a, b))

    a, b = torch.rand(3, requires_grad=True), torch.rand(3, requires_grad=True)
    with torch.enable_grad(), pytest.raises(suture.GraphBreakError, match="B019"):
        suture.compile(function, fullgraph=True)(a, b)


def checkpointed(x):
    return checkpoint(lambda x, by: x.sin() * by, x + 1, by=2, use_reentrant=False, preserve_rng_state=False) + 1


def test_a_checkpoint_without_gradients_is_a_plain_call():
    with torch.no_grad():
        assert_whole(checkpointed, torch.rand(3))


def test_a_checkpoint_with_gradients_is_left_to_autograd():
    x = torch.rand(3, requires_grad=True)
    with torch.enable_grad():
        compiled = suture.compile(checkpointed)
        assert_same(*[torch.autograd.grad(f(x).sum(), x) for f in (compiled, checkpointed)])
    assert "B019" in [each.code for each in suture.report(compiled).breaks]


def attend(x):
    return F.scaled_dot_product_attention(*[x.transpose(1, 2)] * 3)


def attend_with(backends):
    def function(x):
        with sdpa_kernel(backends):
            inside = attend(x), torch.backends.cuda.flash_sdp_enabled()
        return inside, attend(x)

    return function


@pytest.mark.parametrize("backends", [SDPBackend.MATH, [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]])
def test_the_kernel_of_attention_is_chosen_inside_a_region(backends):
    assert_whole(attend_with(backends), torch.rand(2, 5, 3, 8))
    assert torch.backends.cuda.flash_sdp_enabled()


def test_the_kernel_of_attention_is_chosen_by_a_decorator():
    assert_whole(sdpa_kernel(SDPBackend.MATH)(attend), torch.rand(2, 5, 3, 8))


@pytest.mark.parametrize("set_priority", [False, True])
def test_a_choice_of_kernels_lasts_across_a_break(set_priority):
    def function(x):
        with sdpa_kernel([SDPBackend.MATH], set_priority):
            before = attend(x)
            inside = suture.disable(attend)(x), attend(x)
        return before, inside, attend(x)

    assert len(compare(function, (torch.rand(2, 5, 3, 8),)).regions) >= 2
    assert torch.backends.cuda.flash_sdp_enabled()


@pytest.mark.filterwarnings("ignore")
def test_attention_raises_where_no_kernel_is_allowed():
    compare(attend_with(SDPBackend.EFFICIENT_ATTENTION), (torch.rand(2, 5, 3, 8),))
    assert torch.backends.cuda.flash_sdp_enabled()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(
    "options", [{"is_causal": True, "scale": 2.0}, {"attn_mask": torch.eye(5) > 0}, {"dropout_p": 0.5}]
)
def test_the_math_kernel_takes_each_option(options, dtype):
    def function(query, key):
        with sdpa_kernel(SDPBackend.MATH):
            return F.scaled_dot_product_attention(query, key, key, enable_gqa=True, **options)

    assert_whole(function, torch.rand(2, 4, 5, 8, dtype=dtype), torch.rand(2, 2, 5, 8, dtype=dtype))


def test_a_mask_that_needs_a_gradient_takes_the_math_kernel():
    def function(x, mask):
        return F.scaled_dot_product_attention(*[x.transpose(1, 2)] * 3, mask)

    with torch.enable_grad():
        assert_whole(function, torch.rand(2, 5, 3, 8), torch.rand(5, 5, requires_grad=True))


@pytest.mark.parametrize("attention", [F.scaled_dot_product_attention, torch.ops.aten.scaled_dot_product_attention])
def test_the_kernel_of_attention_is_guarded(attention):
    def attend(x):
        return attention(*[x.transpose(1, 2)] * 3)

    x, compiled = torch.rand(2, 5, 3, 8), suture.compile(attend, fullgraph=True)
    assert_same(compiled(x), attend(x))
    with sdpa_kernel(SDPBackend.MATH):
        assert_same(compiled(x), attend(x))
    assert [region.runs for region in suture.report(compiled).regions] == [1, 1]


def test_pooling_one_volume_that_looks_channels_last_raises():
    compare(lambda x: F.max_pool3d(x, 2), (torch.rand(2, 4, 4, 4).to(memory_format=torch.channels_last),))
