"""Corners in which a compiler is tempted to differ: padding in encoders, guessed memory formats and large floats."""

import random

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from tests.support.compare import assert_native, compare
from tests.support.compiling import compile_always, runs
from tests.support.sameness import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")


def test_an_encoder_drops_padding_only_where_eager_does():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 2, nn.LayerNorm(8)).eval().requires_grad_(False)
    encoder.norm.bias.fill_(0.5)
    compiled = compile_always(encoder)
    for row in [0, 0, 0, 1], [1, 1, 1, 1], [0, 1, 0, 1]:
        x, padding = torch.randn(2, 4, 8), torch.tensor([[0] * 4, row]).bool()
        x[1, 3] = torch.nan if row == sorted(row) else 1
        for mask in padding, padding * -1e4:
            assert_same(compiled(x, src_key_padding_mask=mask), encoder(x, src_key_padding_mask=mask))
    # In the older releases, the fused layer has no meta kernel.
    is_whole = torch._C.DispatchKey.Meta in torch.ops.aten._transformer_encoder_layer_fwd.default.py_kernels
    assert runs() == [3, 3] if is_whole else runs()


def test_an_encoder_with_hooks_is_left_to_pytorch():
    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1).eval()
    seen, x, padding = [], torch.randn(1, 3, 8), torch.tensor([[False, False, True]])
    encoder.layers[0].register_forward_hook(lambda module, args, output: seen.append(output.is_nested))
    with torch.no_grad():
        assert_same(compile_always(encoder)(x, None, padding), encoder(x, None, padding))
    assert seen == [True, True]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True).eval(),
        lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True, norm_first=True).eval(),
        lambda: lambda x, layer=nn.Bilinear(4, 4, 3): layer(x, x),  # noqa: B008
        lambda: lambda x: F.affine_grid(x[:, :2, :3], (len(x), 1, 5, 5), align_corners=False),
        lambda: lambda x: torch.linalg.pinv(x),
    ],
)
def test_autocast_reaches_into_the_kernels_that_call_other_operators(make, dtype):
    function = make()

    def f(x):
        with torch.no_grad(), torch.autocast("cpu", dtype):
            return function(x)

    compiled = compile_always(f, fullgraph=True)
    for batch in 2, 3, 5:
        x = torch.randn(batch, 3, 4)
        torch.testing.assert_close(compiled(x), f(x), rtol=0, atol=0)
    assert sum(runs()) == 3


STEPS = [
    lambda x: x * 2,
    lambda x: x.relu(),
    lambda x: x + x.flip(2),
    lambda x: x - x.mean((2, 3), keepdim=True),
    lambda x: x.clone(),
    lambda x: x.double().float(),
    lambda x: x.contiguous(),
    lambda x: x.contiguous(memory_format=torch.channels_last),
    lambda x: x.to(memory_format=torch.channels_last),
    lambda x: x.permute(0, 3, 1, 2),
    lambda x: x.transpose(2, 3),
    lambda x: x[:, :1],
    lambda x: x[:, :, :1, :1],
    lambda x: x[0][None],
    lambda x: x[:, 0].unsqueeze(1),
    lambda x: x.flatten(2).view(x.shape) if x.is_contiguous() else x.reshape(x.shape),
    lambda x: x.expand(2, *x.shape)[0],
    lambda x: torch.cat([x, x], 1),
    lambda x: F.hardtanh(x),
    lambda x: x.lgamma(),
    lambda x: F.pad(x, (1, 1, 1, 1)),
    lambda x: F.max_pool2d(x, 1),
    lambda x: F.adaptive_avg_pool2d(x, 1),
    lambda x: F.interpolate(x, scale_factor=2),
    lambda x: F.batch_norm(x, torch.zeros(x.shape[1]), torch.ones(x.shape[1])),
    lambda x: F.conv2d(x, torch.ones(1, x.shape[1], 1, 1)),
]


def random_program(seed):
    """Its last step gives long axes in the format that PyTorch guesses for the tensor before it."""
    choose = random.Random(seed)
    shape = [choose.choice([1, 1, 2, 3]) for _ in range(4)]
    x = torch.rand(shape).permute(choose.choice([(0, 1, 2, 3), (0, 3, 1, 2)]))
    before, *steps = choose.choices(STEPS, k=4)

    def program(x):
        for step in steps:
            x = step(x)
        # For a single element, the format depends on the kernel that PyTorch picks.
        return F.conv2d(x, torch.ones(2, x.shape[1], 1, 1), padding=1) if x.numel() > 1 else x

    return program, before(x)


@pytest.mark.parametrize("seed", range(40))
def test_memory_formats_are_guessed_as_in_eager(seed):
    program, x = random_program(seed)
    assert_same(compile_always(program, fullgraph=True, backend="reference")(x), program(x))


def test_a_stride_that_decides_the_format_is_guarded():
    conv = nn.Conv2d(1, 4, 3).requires_grad_(False)
    compiled = compile_always(conv, fullgraph=True)
    for size in 5, 6, 7:
        for x in torch.rand(2, 1, size, size), torch.rand(2, size, size, 1).permute(0, 3, 1, 2):
            assert_same(compiled(x), conv(x))
    assert sum(runs()) == 6 and len(runs()) == 4


def test_the_reference_backend_gives_a_library_call_its_strides():
    x = torch.rand(2, 3, 4, 4).contiguous(memory_format=torch.channels_last)
    report = compare(lambda x: F.pixel_unshuffle(x + 1, 2).lgamma(), (x,), backend="reference", fullgraph=True)
    assert [(bool(region.library_calls), region.side_exits) for region in report.regions] == [(True, 0)]


@pytest.mark.parametrize("scale", [1e20, 1e-25, 1e37])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_deviations_of_extreme_floats(scale, dtype):
    def deviations(x):
        return x.std(1) / scale, x.std() / scale, torch.std_mean(x.abs(), 0)[1] / scale

    assert_native(deviations, (torch.randn(40, 8) * scale).to(dtype))


@pytest.mark.parametrize("dtype", [torch.uint4, torch.int4, torch.uint1])
def test_a_dtype_narrower_than_a_byte_is_not_taken_for_bytes(dtype):
    f, whole = (
        compile_always(lambda x: x.dtype),
        torch.zeros(4, dtype=torch.int8 if dtype is torch.int4 else torch.uint8),
    )
    assert [f(whole), f(whole.view(dtype))] == [whole.dtype, dtype]
