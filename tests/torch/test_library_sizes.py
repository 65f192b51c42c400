"""Calls of PyTorch's kernels from inside a region: the sizes and strides of their results."""

import warnings

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import suture
from tests.support.compare import compare
from tests.support.sameness import assert_same


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def run_all(function, inputs, **settings):
    """Compares each call with eager, and gives the runs and side exits of each region."""
    report = compare(function, *inputs, **{"fullgraph": True, "dynamic": True, **settings})
    return [(region.runs, region.side_exits) for region in report.regions]


def sequences(n):
    return (torch.randn(n % 3 + 2, n, 8),)


def images(n):
    return (torch.randn(n, 4, n + 3, 2 * n + 1),)


def last(x):
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def last_images(n):
    return (last(*images(n)),)


def indices(n):
    return (torch.randint(0, 9, (n,)),)


def attending(**options):
    layer = nn.MultiheadAttention(8, 2, batch_first=True).eval()
    return lambda x: layer(x, x, x, key_padding_mask=x[..., 0] > 9, **options)


def bagging(mode):
    layer = nn.EmbeddingBag(9, 4, mode=mode)
    return lambda x: layer(x, torch.tensor([0, 1]))


CHANGING = {
    "lstm": (lambda: nn.LSTM(8, 4, 2, batch_first=True, bidirectional=True), sequences),
    "gru": (lambda: nn.GRU(8, 4, 2, dropout=0.5).eval(), sequences),
    "rnn": (lambda: nn.RNN(8, 4, batch_first=True), sequences),
    "attention": (attending, sequences),
    "attention_without_weights": (lambda: attending(need_weights=False), sequences),
    "nearest": (lambda: nn.Upsample(scale_factor=2), images),
    "bilinear_channels_last": (lambda: nn.Upsample(scale_factor=2, mode="bilinear"), last_images),
    "bicubic_by_a_fraction": (lambda: nn.Upsample(scale_factor=(1.5, 0.75), mode="bicubic"), images),
    "bicubic_to_a_size": (lambda: lambda x: F.interpolate(x, (x.shape[3], 5), mode="bicubic"), images),
    "transposed_channels_last": (lambda: nn.ConvTranspose2d(4, 2, 3, 2), last_images),
    "reflection_channels_last": (lambda: nn.ReflectionPad2d(1), last_images),
    "bincount": (lambda: lambda x: x.bincount(minlength=5), indices),
    "unique": (lambda: lambda x: x.unique(return_inverse=True), indices),
    "bag_sum": (lambda: bagging("sum"), indices),
    "bag_max": (lambda: bagging("max"), indices),
    "rfft": (lambda: lambda x: torch.fft.rfft(x, dim=1), sequences),
}


@pytest.mark.parametrize("name", CHANGING)
def test_one_region_serves_all_sizes(name):
    build, make = CHANGING[name]
    assert run_all(build(), map(make, (5, 3, 4, 6, 7, 12, 33))) == [(7, 0)]


def test_only_the_sizes_that_fit_no_line_are_fixed():
    inputs = [(torch.randn(batch, 2, width),) for width in (10, 13) for batch in (3, 4, 9)]
    assert run_all(nn.Upsample(scale_factor=0.7), inputs) == [(3, 0), (3, 0)]


def test_a_wrong_fit_is_a_side_exit():
    @torch.library.custom_op("suture_tests::at_most_500", mutates_args=())
    def at_most_500(x: torch.Tensor) -> torch.Tensor:
        return x[:500].clone()

    @at_most_500.register_fake
    def _(x):
        if type(x.shape[0]) is not int:
            raise RuntimeError("it takes no symbols")
        return x.new_empty(min(x.shape[0], 500))

    def f(x):
        y = torch.ops.suture_tests.at_most_500(x)
        return y + 1, y.shape[0]

    assert run_all(f, [(torch.randn(n),) for n in (5, 9, 600)]) == [(3, 1)]


def test_sizes_that_a_kernel_refuses_give_its_error():
    def f(x, weights):
        return torch.bincount(x, weights)

    inputs = [(*indices(n), torch.rand(m)) for n, m in ((5, 5), (7, 7), (6, 4))]
    assert run_all(f, inputs, fullgraph=False)[0] == (2, 0)


def test_a_recurrent_layer_with_dropout_draws_as_in_eager():
    assert run_all(nn.GRU(8, 4, 2, dropout=0.5), map(sequences, (3, 4))) == [(1, 0), (1, 0)]


def test_a_composite_that_would_fix_its_sizes_is_one_call():
    inputs = [(torch.randn(n, 3), torch.randn(3, n + 1), torch.randn(n + 1, 2)) for n in (4, 5, 9)]
    assert run_all(lambda *factors: torch.linalg.multi_dot(factors), inputs) == [(3, 0)]
    assert [len(region.library_calls) for region in suture.report().regions] == [1]


STRIDED = {
    "reflection": nn.ReflectionPad2d(1),
    "replication": nn.ReplicationPad2d(1),
    "shuffle": nn.ChannelShuffle(2),
    "transposed": nn.ConvTranspose2d(4, 4, 2, 2),
    "nearest": nn.Upsample(scale_factor=2),
    "bicubic": nn.Upsample((5, 5), mode="bicubic"),
    "adaptive_average": nn.AdaptiveAvgPool2d(3),
    "adaptive_maximum": nn.AdaptiveMaxPool2d(3),
    "ldexp": lambda x: torch.ldexp(x.contiguous(), x),
    "heaviside": lambda x: torch.heaviside(x.contiguous(), x),
    "irfft": lambda x: torch.fft.irfft(x, dim=2),
    "hfft": lambda x: torch.fft.hfft(x, dim=2),
}


@pytest.mark.parametrize("name", STRIDED)
def test_channels_last_operands_cause_no_side_exit(name):
    assert run_all(STRIDED[name], [last_images(2)], dynamic=False) == [(1, 0)]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", list(STRIDED)[:8])
def test_the_batch_stride_of_a_single_image_decides_its_format(name, dynamic):
    def f(image):
        return STRIDED[name](image.permute(2, 0, 1).unsqueeze(0)), STRIDED[name](image[None].permute(0, 3, 1, 2))

    assert run_all(f, [(torch.randn(7, 8, 4),)], dynamic=dynamic) == [(1, 0)]


def test_shape_probing_adds_no_warning(capfd):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        compare(lambda x: torch.var_mean(x, 2, correction=9), last_images(2), dynamic=True)
    assert (len(seen), capfd.readouterr().err) == (2, "")


def test_padding_by_a_negative_symbol():
    def f(x, y):
        return F.pad(x, [(y.shape[1] - x.shape[1]) // 2, 0])

    assert run_all(f, [(torch.randn(2, n + 3), torch.randn(2, n)) for n in (4, 5, 9)]) == [(3, 0)]


def test_the_length_of_a_tensor_may_come_from_data():
    def f(x):
        return x * len(x[x > 1]) + len(torch.unique(x // 2))

    compiled = suture.compile(f, fullgraph=True, dynamic=True)
    for size in (4, 5, 9):
        assert_same(compiled(torch.arange(size)), f(torch.arange(size)))
    assert [region.runs for region in suture.report(compiled).regions] == [3]
