"""torch.compile and suture, each inside and around the other."""

import pytest
import torch
from torch import nn

import suture
from tests.support.compiling import break_codes, compile_always, runs
from tests.support.sameness import assert_same


@pytest.fixture
def dynamo():
    """`torch.compile`, with a list of the operations of each graph that it captures."""

    def backend(graph, examples):
        compile.graphs.append([node.name for node in graph.graph.nodes if node.op.startswith("call")])
        return graph.forward

    def compile(fn, **options):
        return torch.compile(fn, backend=backend, **options)

    torch.compiler.reset()
    compile.graphs = []
    yield compile
    assert torch._C._len_torch_dispatch_stack() == 0


def wave(x):
    return x.sin() * 2


class Wave(nn.Module):
    def forward(self, x):
        return wave(x)

    def twice(self, x):
        return self(self.forward(x))

    @suture.compile
    def decorated(self, x):
        return wave(x)


class WaveObject:
    def __call__(self, x):
        return wave(x)


def compiled_in_place():
    module = Wave()
    module.forward = suture.compile(module.forward)
    return module


CALLABLES = {
    "function": lambda: suture.compile(wave),
    "module": lambda: suture.compile(Wave()),
    "child": lambda: nn.Sequential(suture.compile(Wave())),
    "forward": lambda: suture.compile(Wave()).forward,
    "method of a compiled module": lambda: suture.compile(Wave()).twice,
    "decorated method": lambda: Wave().decorated,
    "bound method": lambda: suture.compile(Wave().forward),
    "module with a compiled forward": compiled_in_place,
    "object": lambda: suture.compile(WaveObject()),
}


@pytest.mark.parametrize("kind", CALLABLES)
def test_dynamo_traces_through_what_suture_has_wrapped(dynamo, kind):
    inner, x = CALLABLES[kind](), torch.rand(3)
    result = dynamo(lambda x: inner(x) + 1, fullgraph=True)(x)
    assert (len(dynamo.graphs), runs()) == (1, [])
    assert_same(result, inner(x) + 1)


@pytest.mark.parametrize("kind", CALLABLES)
def test_torch_compile_takes_what_suture_has_wrapped(dynamo, kind):
    inner, x = CALLABLES[kind](), torch.rand(3)
    result = dynamo(inner)(x)
    assert len(dynamo.graphs) + len(runs()) == 1
    assert_same(result, inner(x))


def test_suture_compiles_below_a_frame_that_dynamo_skips(dynamo):
    inner, x = compile_always(lambda x: wave(x).sort()[0][1:]), torch.rand(3, requires_grad=True)

    def step(x):
        for _ in range(1):
            torch._dynamo.graph_break()  # Inside a loop, it makes Dynamo give up the frame.
        return torch.autograd.grad(inner(x + 1).sum(), x)[0].cos()

    assert_same(dynamo(step)(x), torch.autograd.grad(wave(x + 1).sort()[0][1:].sum(), x)[0].cos())
    assert runs(inner) and dynamo.graphs == []


@pytest.mark.parametrize("kind", ["function", "module", "module in place"])
def test_suture_leaves_to_dynamo_what_that_has_wrapped(dynamo, kind):
    inner, x = dynamo(wave if kind == "function" else Wave()), torch.rand(3)
    if kind == "module in place":
        inner = Wave()
        inner._compiled_call_impl = dynamo(inner._call_impl)
    outer = compile_always(lambda x: inner(x + 1).cos())
    assert_same([outer(x), outer(x)], [wave(x + 1).cos()] * 2)
    assert (dynamo.graphs, break_codes(), runs()) == ([["sin", "mul"]], ["B002"], [2, 2])
    assert_same(suture.compile(inner)(x), wave(x))
