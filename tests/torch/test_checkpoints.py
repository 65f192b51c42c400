"""A compiled block under a non-reentrant checkpoint gives eager's gradients, however it is recomputed."""

import contextlib
import gc
import threading

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import CheckpointPolicy, checkpoint, create_selective_checkpoint_contexts
from torch.utils.flop_counter import FlopCounterMode

import suture
from tests.support.sameness import assert_same
from tests.support.tolerances import TRAINING
from tests.torch.observers import watched


class Block(nn.Module):
    """It draws, counts its calls, fills a cache and updates statistics, so no second call of it is like the first."""

    def __init__(self, has_break=False):
        super().__init__()
        self.linear, self.norm = nn.Linear(6, 6), nn.BatchNorm1d(6)
        self.has_break, self.calls, self.table = has_break, 0, None

    def forward(self, x, scale=0.5):
        self.calls += 1
        if self.table is None:
            self.table = torch.arange(6.0).cos()
        h = F.dropout(self.norm(self.linear(x * scale)), 0.3) * self.table
        if self.has_break:
            suture.graph_break()
            h = h.logcumsumexp(1)
            h += F.dropout(h * 2, 0.5)
        return x + F.mish(h)


def in_thread(action):
    thread = threading.Thread(target=action)
    thread.start()
    thread.join()


EVENTS = {
    "nothing": lambda call: None,
    "sizes": lambda call: [call(size) for size in (5, 7, 9)],
    "reset": lambda call: (suture.reset(), call(9), call(5)),
    "thread": lambda call: in_thread(lambda: call(9)),
}


def train(wrap, has_break=False, event=EVENTS["nothing"], forward=None, backward=None, **options):
    torch.manual_seed(0)
    block, x = Block(has_break), torch.randn(4, 6, requires_grad=True)
    compiled = wrap(block)

    def segment(x):
        h = x.sin()
        return compiled(compiled(h) * h, scale=0.25).tanh()

    with forward() if forward else contextlib.nullcontext():
        loss = checkpoint(segment, x, use_reentrant=False, **options).square().sum()
    event(lambda size: compiled(torch.ones(size, 6, requires_grad=True)))
    with backward() if backward else contextlib.nullcontext():
        first = torch.autograd.grad(loss, [x, *block.parameters()], retain_graph=True)
    return first, torch.autograd.grad(loss, x), torch.rand(1)


def assert_trains_as_eager(wrap=suture.compile, **how):
    expected = train(lambda block: block, **how)
    assert_same(train(wrap, **how), expected, TRAINING)


def backward_runs():
    return sum(region.backward_runs for region in suture.report().regions)


@pytest.mark.parametrize("has_break", [False, True], ids=["whole", "broken"])
@pytest.mark.parametrize("event", EVENTS)
def test_other_code_may_serve_the_second_call(event, has_break):
    assert_trains_as_eager(has_break=has_break, event=EVENTS[event])
    assert backward_runs() > 0 or event == "reset"


@pytest.mark.filterwarnings("ignore::suture.RecompileLimitWarning")
@pytest.mark.parametrize("event", ["sizes", "reset"])
def test_the_recompile_limit_may_be_reached_or_lifted(event):
    assert_trains_as_eager(lambda block: suture.compile(block, options={"recompile_limit": 1}), event=EVENTS[event])
    assert any("limit" in fallback.reason for fallback in suture.report().fallbacks)


@pytest.mark.parametrize("uncompiled", [watched, lambda: FlopCounterMode(display=False)], ids=["debugger", "mode"])
@pytest.mark.parametrize("phase", ["forward", "backward"])
def test_only_one_of_the_calls_may_be_compiled(phase, uncompiled):
    assert_trains_as_eager(**{phase: uncompiled})
    # The second call is compiled only if the first has been.
    assert any(region.runs for region in suture.report().regions) == (phase == "backward")


def test_a_selective_checkpoint_sees_only_the_programs_operators():
    def policy(context, operator, *args, **kwargs):
        is_product = operator is torch.ops.aten.addmm.default
        return CheckpointPolicy.MUST_SAVE if is_product else CheckpointPolicy.PREFER_RECOMPUTE

    def run(wrap):
        torch.manual_seed(0)
        block, x = wrap(nn.Sequential(nn.Linear(4, 4), nn.GELU())), torch.rand(3, 4, requires_grad=True)
        contexts = lambda: create_selective_checkpoint_contexts(policy)
        return torch.autograd.grad(checkpoint(block, x * 2, use_reentrant=False, context_fn=contexts).sum(), x)

    torch.testing.assert_close(run(suture.compile), run(lambda block: block))


def test_a_generator_may_be_resumed_under_a_checkpoint():
    def powers(x):
        yield x.sin().exp()
        yield (x * x).tanh()

    def run(powers):
        leaves = [torch.arange(size, dtype=torch.float32).requires_grad_() for size in (3, 4, 5)]
        loss = sum(checkpoint(lambda x: sum(powers(x)), x, use_reentrant=False).sum() for x in leaves)
        return torch.autograd.grad(loss, leaves)

    torch.testing.assert_close(run(suture.compile(powers)), run(powers))


@pytest.mark.parametrize("context", [contextlib.nullcontext, watched], ids=["compiled", "plain"])
def test_nothing_is_kept_until_the_backward_pass_and_all_is_freed_after_it(context):
    def large_tensors():
        gc.collect()
        return {id(x) for x in gc.get_objects() if type(x) is torch.Tensor and x.numel() == 1001 * 6}

    block = suture.compile(nn.Sequential(nn.Linear(6, 6), nn.Dropout(), nn.GELU(), nn.Linear(6, 6)))
    segment = lambda x: block(block(x.repeat(1001, 1))).sum()
    x = torch.rand(1, 6, requires_grad=True)
    segment(x).backward()
    before = large_tensors()
    with context():
        loss = checkpoint(segment, x, use_reentrant=False)
    assert large_tensors() <= before
    loss.backward()
    assert large_tensors() <= before and backward_runs() > 0


def test_an_error_leaves_no_hooks_behind():
    def fails(x):
        raise KeyError(x.sin().shape)

    with pytest.raises(KeyError):
        checkpoint(suture.compile(fails), torch.ones(3, requires_grad=True), use_reentrant=False)
    assert torch._C._autograd._top_saved_tensors_default_hooks(False) is None


@pytest.mark.parametrize("autocasts", [False, True])
def test_checkpoints_may_nest_and_have_a_backward_pass_inside(autocasts):
    def run(wrap):
        torch.manual_seed(0)
        table, layer = nn.Embedding(9, 8), nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        block = wrap(lambda x, tokens: layer(x + table(tokens)))

        def segment(x):
            tokens = torch.randint(9, x.shape[:2])
            h = checkpoint(block, x * 2, tokens, use_reentrant=False)
            [slope] = torch.autograd.grad(block(h, tokens)[..., 0].sum(), h)
            return (h * slope).sum()

        with torch.autocast("cpu", enabled=autocasts):
            loss = sum(checkpoint(segment, torch.randn(2, n, 8), use_reentrant=False) for n in (3, 5))
        return torch.autograd.grad(loss, table.weight)

    tolerance = 0.3 if autocasts else 1e-3
    torch.testing.assert_close(run(suture.compile), run(lambda block: block), rtol=tolerance, atol=tolerance)
    assert backward_runs() > 0
