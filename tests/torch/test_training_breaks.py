"""Ordinary training code compiles whole, and once."""

import functools

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.distributions import Categorical, Normal
from torch.utils._pytree import tree_leaves

import suture
from tests.support.compiling import break_codes
from tests.support.sameness import assert_same

# Of `x`, images of 2 x 4 x 5 x 6.
DRAWS = """
    F.dropout(x.transpose(0, 2)), F.dropout(x[..., ::2].mT), F.dropout(x.mT * 2, inplace=True)
    F.alpha_dropout(x.mT, 0.5, True), torch.rand_like(x[:1].expand_as(x))
    x + torch.randn_like(x), torch.rand_like(x.mT * 2), torch.randint_like(x[..., ::2].mT, 5)
    x.new_empty_strided((2, 3), (1, 2)).fill_(2) * x[0, 0, :2, :3]
"""
SELECTIONS = """
    *x.topk(2), *x.round().topk(3, 1, largest=False), *x.kthvalue(2, 1), *x.median(2, keepdim=True), *x.cummax(-1)
    *x.sort(), *(x - x.detach() + x.detach().round()).mT.sort(dim=1, descending=True, stable=True)
"""
RESAMPLINGS = """
    F.interpolate(x, scale_factor=2), F.interpolate(x, (7, 4)), F.interpolate(x, scale_factor=(1.1, 2.1))
    F.interpolate(x[0], scale_factor=1.7), F.interpolate(x[None], scale_factor=3)
    F.interpolate(x, scale_factor=(1.1, 1.7), mode="bilinear")
    F.interpolate(x, (1, 9), mode="bilinear", align_corners=True)
    F.adaptive_avg_pool2d(x, (3, 4)), F.adaptive_avg_pool2d(x[0], (7, 1))
    F.pad(x, (2, 1, 0, 3), "reflect"), F.pad(x[0], (-1, 4), "reflect"), F.pad(x, (2, -1, 7, 3), "replicate")
"""
PATCHES = """
    F.pixel_shuffle(x, 2), F.pixel_unshuffle(x[:, :, 1:], 2), F.unfold(x, 2), F.unfold(x[0], (2, 3), (2, 1), (0, 1), 2)
    F.conv_transpose2d(x, x[0, :, :3, :, None].expand(4, 3, 6, 2) * 2, x[1, 0, 0, :3], 2, 1, 1)
    F.conv_transpose1d(x[0], x[1].transpose(0, 1), None, 3, groups=5, dilation=2)
"""
OTHERS = """
    x[0, 0].diag(1), x[0, 0, 0].diag(-2), x[0].diag_embed(1, 2, 0)
    F.pairwise_distance(x, x.flip(0)), F.pairwise_distance(x, x, eps=0)
    x.norm(3, 1), (x * 0).norm(1.5), x.relu().norm(2.5, 0)
"""


def lines(*tables):
    return [line.strip() for table in tables for line in table.strip().splitlines()]


def train(fn, x, parameters=()):
    """The results, their gradients, and the next draw."""
    torch.manual_seed(1)
    results = tree_leaves(fn(x))
    loss = sum((each * torch.rand(each.shape)).sum() for each in results)
    return results, [each.contiguous() for each in torch.autograd.grad(loss, [x, *parameters])], torch.rand(1)


def assert_trains_whole(fn, x, parameters=(), **settings):
    compiled = suture.compile(fn, fullgraph=True, **settings)
    assert_same(train(compiled, x, parameters), train(fn, x, parameters))
    report = suture.report()
    assert report.fallbacks == [] and all(region.backward_runs and not region.side_exits for region in report.regions)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=["rows", "channels_last"])
@pytest.mark.parametrize("line", lines(DRAWS, SELECTIONS, RESAMPLINGS, PATCHES, OTHERS), ids=lambda line: line[:30])
def test_operators_give_eagers_values_and_gradients(line, layout):
    x = torch.randn(2, 4, 5, 6, dtype=torch.float64).contiguous(memory_format=layout).requires_grad_()
    assert_trains_whole(eval(f"lambda x: ({line},)", {"F": F, "torch": torch}), x)


@pytest.mark.parametrize(
    "line",
    [
        "F.interpolate(x, scale_factor=2)",
        "F.interpolate(x, (9, 9), mode='bilinear')",
        "F.unfold(F.pixel_shuffle(F.pad(x, (1, 1, 1, 1), 'reflect'), 2), 2)",
        "F.conv_transpose2d(x, torch.ones(4, 2, 3, 3), stride=2)",
    ],
)
def test_changing_sizes_compile_once_more(line):
    fn = eval(f"lambda x: {line}")
    compiled = suture.compile(fn, fullgraph=True)
    for size in range(2, 6):
        x = torch.randn(size, 4, size + 10, size + 20, requires_grad=True)
        assert_same(train(compiled, x), train(fn, x))
    assert len(suture.report().regions) == 2


@pytest.mark.parametrize(
    "line", ["x.topk(9)", "F.pad(x, (9, 0), 'reflect')", "F.pixel_shuffle(x, 2)", "F.unfold(x, 9)", "x.diag()"]
)
def test_errors_are_eagers(line):
    fn, x = eval(f"lambda x: {line}"), torch.rand(2, 3, 4, requires_grad=True)
    with pytest.raises(RuntimeError) as expected:
        fn(x)
    with pytest.raises(RuntimeError) as actual:
        suture.compile(fn)(x)
    assert str(actual.value) == str(expected.value)


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
        lambda: nn.LSTM(4, 3, 2, batch_first=True, dropout=0.3),
        lambda: nn.LSTM(4, 3, bias=False, bidirectional=True),
        lambda: nn.utils.parametrizations.weight_norm(nn.Conv1d(3, 2, 2)),
        lambda: nn.utils.parametrizations.weight_norm(nn.Linear(4, 2), dim=1),
    ],
    ids=["encoder", "lstm", "bidirectional", "weight_norm", "weight_norm_by_column"],
)
def test_modules_train_whole(build):
    model = build()
    assert_trains_whole(model, torch.randn(2, 3, 4, requires_grad=True), list(model.parameters()))


def test_an_lstm_is_not_written_out_for_each_length():
    model = nn.LSTM(4, 3)
    compiled = suture.compile(model)
    for length in range(3, 15):
        x = torch.randn(length, 2, 4, requires_grad=True)
        assert_same(train(compiled, x), train(model, x))
    report = suture.report()
    assert report.fallbacks == [] and "length changes" in report.breaks[0].reason


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: (normal := Normal(x, x.exp())).log_prob(normal.rsample()),
        lambda x: ((choice := Categorical(logits=x)).log_prob(choice.sample()), choice.entropy()),
    ],
    ids=["normal", "categorical"],
)
def test_distributions_train_whole(fn):
    assert_trains_whole(fn, torch.randn(3, 4, requires_grad=True))


@pytest.mark.parametrize("fn", [lambda x: Normal(0.0, x).mean, lambda x: Categorical(probs=x).probs])
def test_distributions_still_validate(fn):
    compiled, good, bad = suture.compile(fn), torch.tensor([2.0, 1]), torch.tensor([2.0, -1])
    assert_same(compiled(good), fn(good))
    with pytest.raises(ValueError, match="to satisfy the constraint"):
        compiled(bad)


@pytest.mark.parametrize("clip", [nn.utils.clip_grad_norm_, nn.utils.clip_grad_value_])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["one_dtype", "two_dtypes"])
def test_gradients_are_clipped(clip, dtype):
    def clipped(wrap):
        torch.manual_seed(0)
        parameters = [nn.Parameter(torch.zeros(3)), nn.Parameter(torch.zeros(2, 2, dtype=dtype))]
        for each in parameters:
            each.grad = torch.randn_like(each)
        return wrap(lambda: clip(parameters, 0.5))(), [each.grad for each in parameters]

    assert_same(clipped(suture.compile), clipped(lambda fn: fn))
    assert bool(break_codes()) == (dtype is torch.float64)


def optimized(build, schedule, wrap):
    torch.manual_seed(0)
    weight = nn.Parameter(torch.randn(5, dtype=torch.float64))
    optimizer = build([weight])
    optimizer.step = wrap(optimizer.step)
    scheduler = schedule(optimizer)
    for _ in range(12):
        weight.grad = torch.randn_like(weight)
        optimizer.step()
        scheduler.step()
    return weight, weight._version, optimizer.state_dict()["state"]


@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.Adam, torch.optim.AdamW, torch.optim.Adagrad])
def test_a_fused_optimizer_follows_its_schedule_without_recompiling(kind):
    def schedule(optimizer):  # It changes the momentum too.
        return torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 20, cycle_momentum=kind is not torch.optim.Adagrad)

    setup = functools.partial(kind, fused=True), schedule
    assert_same(optimized(*setup, suture.compile), optimized(*setup, lambda fn: fn))
    report = suture.report()
    assert report.fallbacks == [] and len(report.recompiles) <= 3
    assert sum(region.runs for region in report.regions if region.library_calls) == 12


def test_a_compiled_step_stays_compiled_under_a_later_scheduler():
    setup = torch.optim.AdamW, lambda optimizer: torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.9)
    assert_same(optimized(*setup, suture.compile), optimized(*setup, lambda fn: fn))
    assert max(region.runs for region in suture.report().regions) >= 10


def test_a_loop_over_a_changing_length_can_be_followed_by_a_break():
    def recur(x, weight):
        state = x[0]
        for i in range(1, x.shape[0]):
            state = torch.tanh(state @ weight + x[i])
        suture.graph_break()
        return state.sum()

    compiled, weight = suture.compile(recur), torch.rand(3, 3, requires_grad=True)
    for length in 3, 4, 5:
        x = torch.rand(length, 2, 3)
        assert_same(*(torch.autograd.grad(fn(x, weight), weight) for fn in (compiled, recur)))
    assert break_codes() == ["B001"] and not suture.report().fallbacks
    assert sum(region.runs for region in suture.report().regions) == 6
