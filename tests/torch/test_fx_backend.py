"""Regions reach the backends of torch.compile as graphs of ATen operators."""

import copy
import operator
import pickle
import threading

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import suture
from tests.support.compare import assert_like_plain, compare
from tests.support.compiling import break_codes, compile_always, line_of, runs, side_exits

pytestmark = pytest.mark.own_process  # The backends of torch.compile leave threads behind.
aten = torch.ops.aten


class Recording:
    """This backend keeps what it is given, and runs the graph as it is."""

    def __init__(self):
        self.graphs, self.examples, self.calls = [], [], 0
        self.backend = suture.fx_backend(self)

    def __call__(self, graph, examples):
        self.graphs.append(graph)
        self.examples.append(examples)

        def run(*inputs):
            self.calls += 1
            return graph(*inputs)

        return run

    def targets(self, at=0):
        return [node.target for node in self.graphs[at].graph.nodes if node.op == "call_function"]


@pytest.fixture
def recording():
    return Recording()


AOT = "aot_eager"


def test_operators_are_whole_and_have_source_lines(recording):
    def attend(x, weight):
        y = F.layer_norm(F.linear(x, weight), (8,))
        return F.scaled_dot_product_attention(y, y, y)

    x, weight = torch.randn(2, 3, 5, 8), torch.randn(8, 8)
    report = compare(attend, (x, weight), (x + 1, weight), backend=recording.backend, fullgraph=True)
    [graph] = recording.graphs
    assert isinstance(graph, torch.fx.GraphModule) and recording.calls == 2
    assert recording.targets() == [
        aten.linear.default,
        aten.layer_norm.default,
        aten.scaled_dot_product_attention.default,
    ]
    calls = [node for node in graph.graph.nodes if node.op == "call_function"]
    for node, offset in zip(calls, (1, 1, 2)):
        assert f'File "{__file__}", line {line_of(attend, offset)}, in attend' in node.stack_trace
        assert node.meta["val"].shape == node.meta["example_value"].shape == x.shape
    assert [tuple(each.shape) for each in recording.examples[0]] == [x.shape, weight.shape]
    [region] = report.regions
    assert region.library_calls == [] and region.lines == {__file__: [line_of(attend, 1), line_of(attend, 2)]}
    assert "`Recording` has compiled an FX graph of 3 operators" in str(report)


def test_sizes_become_symbols(recording):
    def flat(x):
        return x.reshape(x.shape[0] * 2, -1).sum(1) / x.shape[0]

    compare(flat, *[(torch.randn(rows, 6),) for rows in (3, 4, 5, 9)], backend=recording.backend)
    assert runs() == [1, 3] and len(recording.graphs) == 2
    size, x = (node.meta["val"] for node in recording.graphs[1].graph.nodes if node.op == "placeholder")
    assert isinstance(size, torch.SymInt) and x.shape[0].node.expr == size.node.expr and x.shape[1] == 6


def test_what_a_backend_assumes_of_sizes_is_guarded():
    def backend(graph, examples):
        is_large = bool(examples[0] > 10)
        seen.append(is_large)
        return lambda size, x: graph(size, x) if (size > 10) == is_large else None

    seen = []
    compare(
        lambda x: x * 2, *[(torch.randn(n),) for n in (3, 20, 5, 30)], backend=suture.fx_backend(backend), dynamic=True
    )
    assert seen == [False, True] and runs() == [4]


def update(x, y):
    x.mul_(2)
    y[1:] += x[:-1]
    return x[0], y + x


def test_writes_are_operators_in_place(recording):
    compare(update, (torch.randn(4), torch.randn(4)), backend=recording.backend)
    assert {aten.mul_.Tensor, aten.add_.Tensor} <= {*recording.targets()} and recording.calls == 1


def test_backend_may_run_the_graph_on_its_examples():
    def backend(graph, examples):
        graph(*examples)
        return graph

    def noisy(x, y):
        return update(x, y), torch.rand(3)

    compare(noisy, (torch.randn(4), torch.randn(4)), backend=suture.fx_backend(backend))
    assert runs() == [1] and not side_exits(None)


def test_written_tensor_that_shares_memory_with_another():
    compiled = compile_always(update, backend=suture.fx_backend(AOT))
    for starts in (0, 4), (0, 0), (4, 0):
        base = torch.arange(8.0)
        expected = base.clone()
        others = [torch.arange(4.0), torch.arange(4.0)] if starts[0] else [base[4:], expected[4:]]
        got, want = compiled(base[:4], others[0]), update(expected[:4], others[1])
        assert torch.equal(base, expected) and torch.equal(got[1], want[1])
    assert runs() == [3] and "shares memory" in str(suture.report())


def test_control_flow_splits_the_graph_and_not_the_region(recording):
    def iterate(x, weight):
        for step in range(20):
            x = torch.tanh(x @ weight) + step
            if x.sum() > 100:
                x = x / 7
        return x.sum()

    report = compare(iterate, (torch.randn(3, 3), torch.randn(3, 3)), backend=recording.backend, fullgraph=True)
    assert runs() == [1] and not side_exits(None) and "loop" in [node.op for node in report.regions[0].graph.nodes]
    assert 3 <= len(recording.graphs) <= 6 and recording.calls > 20


def test_size_from_data(recording):
    def positive_mean(x):
        kept = x[x > 0] * 2
        return kept.sum() / (kept.shape[0] + 1)

    compare(positive_mean, *[(torch.arange(9.0) - n,) for n in (2, 5, 7, 9)], backend=recording.backend, fullgraph=True)
    assert runs() == [4] and not side_exits(None)


def test_float_that_changes_is_passed_as_a_tensor(recording):
    compare(
        lambda x, rate: x.sin() * rate, *[(torch.ones(3), 0.1 * n) for n in range(1, 12)], backend=recording.backend
    )
    assert runs() == [1, 10] and len(recording.graphs) == 2 and recording.calls == 11


def test_float_that_no_tensor_can_replace_runs_in_order(recording):
    def step(x, rate):
        return torch.add(x.sin(), x, alpha=rate).cos()

    report = compare(step, *[(torch.ones(3), 0.1 * n) for n in range(1, 12)], backend=recording.backend)
    assert runs() == [1, 10] and report.regions[1].library_calls == ["aten.add"]


@pytest.mark.parametrize("backend", ["eager", AOT])
def test_modes_inside_the_function(backend):
    def mixed(x, weight):
        with torch.no_grad():
            scale = weight.abs().mean()
        with torch.autocast("cpu", torch.bfloat16):
            y = F.linear(x, weight) * scale
        return y.float() @ weight

    def gradient(function, x, weight):
        result = function(x, weight)
        return result, torch.autograd.grad(result.sum(), weight)

    compiled = compile_always(mixed, backend=suture.fx_backend(backend), fullgraph=True)
    assert_like_plain(compiled, mixed, (torch.randn(2, 4), torch.randn(4, 4, requires_grad=True)), through=gradient)
    [region] = suture.report().regions
    assert region.library_calls == [] and len(region.notes) == 1 and not region.side_exits


@pytest.mark.parametrize("around", [torch.no_grad, torch.inference_mode, lambda: torch.autocast("cpu")])
def test_modes_around_the_call(around):
    layer, x = nn.Sequential(nn.Linear(4, 4), nn.GELU()), torch.randn(2, 4)
    compiled = suture.compile(layer, backend=suture.fx_backend(AOT), fullgraph=True)
    for context in around, torch.enable_grad, around:
        with context():
            got, want = compiled(x), layer(x)
        assert torch.equal(got, want) and (got.requires_grad, got.is_inference()) == (
            want.requires_grad,
            want.is_inference(),
        )
    assert runs() == [2, 1] and all("has compiled" in region.notes[0] for region in suture.report().regions)


def test_training_with_dropout_batch_norm_and_a_checkpoint():
    def train(model):
        torch.manual_seed(1)
        for _ in range(2):
            model(torch.randn(5, 4)).square().sum().backward()
            torch.utils.checkpoint.checkpoint(model, torch.randn(5, 4), use_reentrant=False).square().sum().backward()
        return [each.grad for each in model.parameters()], dict(model.state_dict())

    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 2))
    got = train(suture.compile(copy.deepcopy(model), backend=suture.fx_backend(AOT), fullgraph=True))
    torch.testing.assert_close(got, train(model))
    assert runs() == [4] and not side_exits(None)


def test_error_of_an_operator_is_pytorchs_own():
    def lookup(table, index, log):
        log.append("before")
        return table[index] * 2

    for index in torch.tensor([1]), torch.tensor([9]):
        compare(lookup, (torch.ones(3), index, []), backend=suture.fx_backend(AOT))
    assert side_exits(None) == 1


def test_arrays_still_get_native_kernels(recording):
    def both(array, x):
        return np.exp(array).sum(), x.exp()

    report = compare(both, (np.zeros(4), torch.ones(3)), backend=recording.backend, fullgraph=True)
    assert [region.kernels for region in report.regions] == [1] and recording.targets() == [aten.exp.default]


def test_several_results_are_taken_apart_by_getitem(recording):
    compare(lambda x: x.max(0).values + x.chunk(2)[1], (torch.randn(4, 3),), backend=recording.backend)
    assert all(target is operator.getitem or target.namespace == "aten" for target in recording.targets())


def test_threads_share_a_compiled_function(recording):
    compiled, results = compile_always(lambda x: x.cos() + 1, backend=recording.backend), []
    threads = [threading.Thread(target=lambda: results.append(compiled(torch.zeros(3)))) for _ in range(4)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert [result.tolist() for result in results] == [[2, 2, 2]] * 4 and recording.calls


def fails(graph, examples):
    raise ValueError("not today")


@pytest.mark.parametrize(
    ("backend", "message"),
    [
        (fails, "`fails` raised ValueError: not today"),
        (lambda *_: 3, "must return a callable"),
        (lambda *_: lambda x: (), "1 results"),
    ],
)
def test_backend_that_fails(backend, message):
    with pytest.raises(suture.CompileError, match=message):
        suture.compile(lambda x: x + 1, backend=suture.fx_backend(backend))(torch.ones(2))


def test_named_backend_that_fails_leaves_the_operators_to_pytorch():
    torch._dynamo.register_backend(fails, "suture_test_fails")
    backend = suture.fx_backend("suture_test_fails")
    with pytest.warns(suture.CompileWarning, match="not today"):
        assert suture.compile(lambda x: x + 1, backend=backend)(torch.ones(1)).item() == 2
    assert "run in order" in str(suture.report()) and not break_codes()
    with pytest.raises(suture.CompileError, match="not today"):
        suture.compile(lambda x: x + 1, backend=backend, fullgraph=True)(torch.ones(1))


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"no backend 'inducter'; it has .*inductor"):
        suture.fx_backend("inducter")
    with pytest.raises(TypeError, match="needs a name or a callable, not int"):
        suture.fx_backend(3)


def test_pickle_keeps_the_backend():
    compiled = pickle.loads(pickle.dumps(suture.compile(nn.Tanh(), backend=suture.fx_backend(AOT))))
    compiled(torch.ones(2))
    assert suture.report(compiled).settings["backend"] == AOT and AOT in suture.report(compiled).regions[0].notes[0]


@pytest.mark.parametrize("backend", ["eager", "aot_eager"])
def test_a_bad_index_loses_no_earlier_write(backend):
    def step(x, at, log):
        log.append(1)
        x.add_(1)
        y = F.dropout(x[at])
        x.add_(1)
        return y

    compiled, x, log = compile_always(step, backend=suture.fx_backend(backend)), torch.zeros(2), []
    compiled(x, torch.tensor([1]), log)
    with pytest.raises(IndexError):
        compiled(x, torch.tensor([9]), log)
    assert (x.tolist(), log) == ([3, 3], [1, 1])


def test_an_unused_operator_in_a_try_still_raises():
    def is_valid(x, at):
        try:
            x[at]
        except IndexError:
            return False
        return x + 1

    assert compile_always(is_valid, backend=suture.fx_backend("aot_eager"))(torch.ones(2), torch.tensor([9])) is False


def test_storages_that_share_an_ndarray():
    def step(x, y):
        x.add_(1)
        return y * 2

    compiled, array = compile_always(step, backend=suture.fx_backend("aot_eager")), np.ones(4, np.float32)
    assert compiled(torch.from_numpy(array[:2]), torch.from_numpy(array[2:])).tolist() == [2, 2]
    assert compiled(torch.from_numpy(array[:2]), torch.from_numpy(array[1:3])).tolist() == [6, 2]
    assert "has compiled" in str(suture.report()) and "shares memory" in str(suture.report())


@pytest.mark.parametrize("backend", ["inductor", suture.fx_backend(lambda graph, examples: pytest.fail)])
def test_kernels_never_get_fake_tensors(backend):
    with torch._subclasses.FakeTensorMode():
        result = suture.compile(lambda x: (x * 2).sin(), backend=backend, fullgraph=True)(torch.empty(200, 30))
    assert result.shape == (200, 30) and "no data" in suture.report().regions[0].notes[0]


def test_other_threads_keep_no_operator_from_the_backend():
    def step(x, log):
        for turn in range(2):
            log.append(turn)
            x = F.dropout(x.cos())
        log.append(None)
        return x.add_(1)

    def backend(graph, examples):
        targets = [node.target for node in graph.graph.nodes if node.op == "call_function"]
        return lambda *inputs: ran.extend(targets) or graph(*inputs)

    done, log, ran = threading.Event(), [], []
    (thread := threading.Thread(target=done.wait)).start()
    try:
        compile_always(step, backend=suture.fx_backend(backend), fullgraph=True)(torch.ones(2), log)
    finally:
        done.set()
        thread.join()
    assert ran == [aten.cos.default, aten.dropout.default] * 2 + [aten.add_.Tensor] and log == [0, 1, None]


def test_a_failed_check_repeats_no_write(recording):
    def step(x, count):
        positive = x[x > 0]
        count.add_(1)
        return positive.squeeze() * 2

    compiled, count = compile_always(step, backend=recording.backend), torch.zeros(())
    for values in [1.0, -1.0], [1.0, 2.0], [-1.0, 3.0]:
        torch.testing.assert_close(compiled(torch.tensor(values), count), step(torch.tensor(values), count * 0))
    assert count == 3 and recording.calls == 2 * 3 - 2 and side_exits(None) == 2


def test_a_distribution_checks_its_arguments(recording):
    def density(scale):
        return torch.distributions.Normal(0.0, scale).log_prob(scale)

    compiled = compile_always(density, backend=recording.backend, fullgraph=True)
    torch.testing.assert_close(compiled(torch.ones(2)), density(torch.ones(2)))
    assert (runs(), side_exits(None)) == ([1], 0)
    with pytest.raises(ValueError, match="scale"):
        compiled(-torch.ones(2))


def test_a_tensor_as_the_bound_of_a_slice(recording):
    compiled = compile_always(lambda x: x[: (x > 0).sum()] * 2, backend=recording.backend)
    assert [compiled(torch.tensor([1, 2, x, -1])).tolist() for x in (3, -3)] == [[2, 4, 6], [2, 4]]
    assert (runs(), side_exits(None)) == ([2], 0)


@pytest.mark.parametrize("backend", ["llvm", suture.fx_backend("eager")])
def test_check_takes_a_tensor(backend):
    def root(x):
        suture.check((x >= 0).all(), "negative")
        return x.sqrt()

    compiled = compile_always(root, backend=backend, fullgraph=True)
    assert compiled(torch.tensor([4.0])).item() == 2 and runs() == [1]
    with pytest.raises(suture.CheckError, match="negative"):
        compiled(torch.tensor([-4.0]))
