"""Regions go through Inductor, on the CPU and on a GPU if there is one."""

import copy

import pytest
import torch

import suture
from tests.support.compiling import break_codes, runs, side_exits
from tests.torch.devices import on_cuda
from tests.torch.transformer_models import MODELS, build

# Inductor starts threads and changes global settings, so it gets a process of its own.
pytestmark = pytest.mark.parametrize(
    "name", [pytest.param("cpu", marks=pytest.mark.own_process("inductor")), pytest.param("cuda", marks=on_cuda)]
)


@pytest.fixture(autouse=True)
def exact_convolutions():
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def assert_all_compiled():
    regions = suture.report().regions
    assert regions and not side_exits(None)
    for region in regions:
        assert region.library_calls == [] and all("`inductor` has compiled" in note for note in region.notes)


@pytest.mark.parametrize("model", MODELS)
def test_transformer_matches_eager_in_values_and_gradients(name, model):
    configuration, make_arguments = MODELS[model]
    plain = build(model, configuration).to(name)
    compiled = suture.compile(copy.deepcopy(plain), backend="inductor", fullgraph=True)
    arguments = {key: value.to(name) for key, value in make_arguments().items()}
    outcomes = []
    for each in compiled, plain:
        logits = each(**arguments).logits
        logits.sin().sum().backward()
        outcomes.append((logits, {key: value.grad for key, value in each.named_parameters()}))
    torch.testing.assert_close(*outcomes, rtol=1e-3, atol=1e-4)
    assert runs() == [1] and len(suture.report().regions[0].notes) == 1
    assert_all_compiled()


def test_loop_with_a_print_reaches_inductor(name, capsys):
    def smooth(x, turns):
        for turn in range(turns):
            x = (x + x.roll(1)).tanh()
            print(turn)
            x = x * 2 - x.mean()
        return x

    x = torch.linspace(0, 1, 16, device=name)
    expected, printed = smooth(x, 12), capsys.readouterr().out
    torch.testing.assert_close(suture.compile(smooth, backend="inductor")(x, 12), expected)
    assert capsys.readouterr().out == printed and break_codes() == ["B003"]
    assert sum(runs()) >= 12 and len(runs()) <= 4
    assert_all_compiled()


def test_symbolic_sizes_writes_and_random_numbers(name):
    def step(x, total):
        y = torch.nn.functional.dropout(x.softmax(1), 0.25)
        total += y.sum(0)
        return y.flatten()

    compiled = suture.compile(step, backend="inductor", fullgraph=True, dynamic=True)
    for rows in 3, 5, 17:
        outcomes = []
        for each in compiled, step:
            torch.manual_seed(rows)
            total = torch.ones(4, device=name)
            outcomes.append((each(torch.randn(rows, 4, device=name), total), total))
        torch.testing.assert_close(*outcomes)
    assert runs() == [3] and len(suture.report().regions[0].notes) == 1
    assert_all_compiled()


@pytest.mark.parametrize(
    ("function", "bad", "error"),
    [
        (lambda table, at: torch.nn.functional.embedding(at, table).sin(), 100, IndexError),
        (lambda table, at: table[at + 1].sin(), 100, IndexError),
        (lambda table, at: table.sin().gather(0, at[:, None].expand(-1, 512)), 100, RuntimeError),
        (lambda table, at: table.sin().index_fill(0, at, 1.0), 100, IndexError),
        (lambda table, at: table.long()[0, :, None] % at, 0, RuntimeError),
    ],
    ids=["embedding", "index", "gather", "index_fill", "remainder"],
)
def test_a_bad_index_or_divisor_raises_on_the_cpu(name, function, bad, error):
    if name != "cpu":
        pytest.skip("in eager too, a bad index is fatal on a GPU")
    compiled, table, at = suture.compile(function, backend="inductor"), torch.randn(8, 512), torch.full((4096,), 2)
    torch.testing.assert_close(compiled(table, at), function(table, at))
    assert_all_compiled()
    at[-1] = bad
    with pytest.raises(error):
        compiled(table, at)
