"""Tensors on other devices are traced, and their operators run in order through PyTorch.

The tests that need values run on the late device, and on CUDA if there is a GPU.
"""

import contextlib
import signal
import threading
import types
import weakref

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch._subclasses import FakeTensor, FakeTensorMode

import suture
from tests.support.compiling import break_codes, compile_always, runs, side_exits
from tests.support.signals import call_until_signal, time_out
from tests.torch.devices import on_fake_cuda, on_late

pytestmark = on_fake_cuda  # The tests that take `device` have their own marks.


def on_host(value):
    return torch.utils._pytree.tree_map_only(torch.Tensor, lambda x: x.detach().cpu(), value)


def compare_on(device, function, *calls, **settings):
    """Results and arguments must end up as the plain function leaves them."""
    compiled = compile_always(function, **settings)
    for arguments in calls:
        outcomes = []
        for each in compiled, function:
            torch.manual_seed(0)
            own = torch.utils._pytree.tree_map_only(torch.Tensor, lambda x: x.to(device.name, copy=True), arguments)
            outcomes.append(on_host((each(*own), own)))
        torch.testing.assert_close(*outcomes, rtol=0, atol=0)
    return suture.report(compiled)


@pytest.fixture(params=["meta", "fake cuda"])
def without_data(request):
    """This gives a device whose tensors have no data."""
    with contextlib.nullcontext() if request.param == "meta" else FakeTensorMode():
        yield torch.device("meta" if request.param == "meta" else "cuda:0")


def block(x, weight):
    y = F.gelu(F.linear(x, weight))[:, 1:].contiguous()
    return y.softmax(-1) + torch.arange(y.shape[-1], device=y.device), y.shape[1]


def test_one_region_whose_report_names_inductor(without_data):
    compiled = suture.compile(block, fullgraph=True)
    result, width = compiled(torch.empty(2, 4, device=without_data), torch.empty(6, 4, device=without_data))
    assert (result.shape, result.device, width) == ((2, 5), without_data, 5)
    assert type(result) is (torch.Tensor if without_data.type == "meta" else FakeTensor)
    [region] = suture.report().regions
    assert (region.runs, region.side_exits, region.kernels) == (1, 0, 0) and region.library_calls[0] == "aten.linear"
    for text in str(suture.report()), suture.report().to_json(), suture.report().to_html():
        assert "in order through PyTorch" in text and "inductor" in text


def test_sizes_become_symbols(without_data):
    compiled = suture.compile(block, fullgraph=True)
    for rows, width in (2, 6), (3, 7), (9, 5), (4, 4):
        result, _ = compiled(torch.empty(rows, 4, device=without_data), torch.empty(width, 4, device=without_data))
        assert result.shape == (rows, width - 1)
    assert runs() == [1, 3] and not side_exits(None)


def test_breaks_are_those_of_the_cpu(without_data):
    def noisy(x):
        y = x + 1
        print(end="")
        return y.to_sparse() if x.dim() > 5 else y * 2

    found = []
    for device in without_data, "cpu":
        found.append([(each.code, each.lineno) for each in suture.explain(noisy)(torch.ones(3, device=device)).breaks])
        with pytest.raises(suture.GraphBreakError):
            suture.compile(noisy, fullgraph=True)(torch.ones(3, device=device))
    assert found[0] == found[1] != []


def test_device_dtype_and_gradient_are_guarded():
    compiled = suture.compile(lambda x: ((x * 2).requires_grad, x.device.type, (x * 2).dtype), fullgraph=True)
    assert compiled(torch.ones(2, device="meta")) == (False, "meta", torch.float32)
    assert compiled(torch.ones(2)) == (False, "cpu", torch.float32)
    assert compiled(torch.ones(2, device="meta", requires_grad=True)) == (True, "meta", torch.float32)
    assert compiled(torch.ones(2, device="meta", dtype=torch.float16)) == (False, "meta", torch.float16)
    with FakeTensorMode():
        assert compiled(torch.ones(2, device="cuda")) == (False, "cuda", torch.float32)
    assert runs() == [1] * 5 and "'float32 on meta'" in " ".join(each.guard for each in suture.report().recompiles)


def test_autocast_of_the_device_is_guarded():
    compiled = suture.compile(lambda x: (x @ x).dtype, fullgraph=True)
    with FakeTensorMode():
        x = torch.ones(2, 2, device="cuda")
        assert compiled(x) == torch.float32
        torch.set_autocast_enabled("cuda", True)
        try:
            assert compiled(x) == torch.float16
        finally:
            torch.set_autocast_enabled("cuda", False)
    assert runs() == [1, 1] and not side_exits(None)


def test_default_device():
    compiled = suture.compile(lambda n: torch.ones(n) * 2, fullgraph=True)
    with torch.device("meta"):
        assert compiled(3).is_meta
    assert compiled(3).tolist() == [2, 2, 2] and runs() == [1, 1]


def test_tensor_that_the_region_moves_to_a_device():
    report = suture.explain(lambda x: (x * 2).to("meta") + 1)(torch.ones(3))
    assert not report.breaks and [region.library_calls for region in report.regions] == [
        ["aten.mul", "aten.to", "aten.add"]
    ]


def test_dtype_that_no_graph_holds():
    compiled = suture.compile(lambda x: x.to(torch.float8_e4m3fn).float(), fullgraph=True)
    assert compiled(torch.ones(2, device="meta")).dtype == torch.float32 and runs() == [1]


def test_reading_data_that_is_not_there_raises_as_in_eager():
    with pytest.raises(RuntimeError, match="meta"):
        suture.compile(lambda x: x.sum().item() + 1)(torch.ones(2, device="meta"))


def test_custom_backend_of_sutures_graphs_leaves_devices_alone():
    suture.compile(lambda x: x + 1, backend=lambda graph, inputs: graph)(torch.ones(2, device="meta"))
    assert break_codes() == ["B018"]


def test_identity_of_tensors():
    def same(x):
        y = x * 2
        return x.to(x.dtype) is x, y.add_(1) is y, x.contiguous() is x, y is x, y.t().contiguous() is y

    x = torch.ones(2, 3, device="meta")
    assert suture.compile(same)(x) == same(x) and runs()[0] == 1


def loop(x, count):
    total = x * 0
    for step in range(count):
        x, total = total + step, x * 0.5
    return x, total


def until_small(x):
    turns = 0
    while x.abs().max() > 0.01:
        x = x / 2 if x[0] > 0 else -x / 3
        turns += 1
    return x, turns


def selections(x):
    kept = x[x > 0]
    values, counts = torch.unique(kept.round(), return_counts=True)
    return kept.shape[0], values * counts, x.nonzero(), x[x.argmax()], F.one_hot(x.abs().long())


def writes(x, y):
    x[1:] += y[:-1]
    y.mul_(x).clamp_(min=0)
    return F.dropout(x + y) + torch.rand_like(x)


PROGRAMS = {
    loop: lambda x: (x, 30),
    until_small: lambda x: (x,),
    selections: lambda x: (x * 3,),
    writes: lambda x: (x, x + 1),
    lambda x: x.tolist(): lambda x: (x,),
    lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)): lambda x: (x,),
}


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_programs_are_one_region(device, program):
    calls = [PROGRAMS[program](torch.randn(8)) for _ in range(3)]
    if "cond" in program.__code__.co_names:
        compiled = suture.compile(program, fullgraph=True)
        for (x,) in calls:
            torch.testing.assert_close(compiled(x.to(device.name)).cpu(), x.sin() if x.sum() > 0 else x.cos())
    else:
        compare_on(device, program, *calls, fullgraph=True)
    assert runs() == [3] and not side_exits(None)


def test_gradients_are_pytorchs_own(device):
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Mish(), nn.Linear(4, 1)).to(device.name)
    x = torch.randn(5, 4).to(device.name)
    gradients = [
        torch.autograd.grad(each(x).sum(), list(model.parameters())) for each in (suture.compile(model), model)
    ]
    torch.testing.assert_close(*on_host(gradients), rtol=0, atol=0)
    assert runs() == [1] and not break_codes() and model[1].num_batches_tracked.item() == 2


def test_error_after_a_write_keeps_that_write_and_reaches_the_handler(device):
    def guarded(x, singular, log):
        x += 1
        log.append(1)
        try:
            return torch.linalg.inv(singular * x.sum())
        except torch.linalg.LinAlgError:
            log.append(2)
            return x * 2

    compare_on(device, guarded, (torch.ones(2), torch.eye(2), []), (torch.ones(2), torch.zeros(2, 2), []))
    assert side_exits(None) == 1


def test_ndarrays_pass_between_regions_without_a_break(device):
    def through(array):
        moved = torch.from_numpy(array * 2).to(device.name)
        return (moved + 1).cpu().numpy().sum()

    assert suture.compile(through, fullgraph=True)(np.arange(4.0)) == 16 and not break_codes()
    assert [region.kernels > 0 for region in suture.report().regions] == [True, False, True]


def test_each_tensor_is_freed_after_its_last_use():
    made, alive = [], []

    @torch.library.custom_op("suture_test::counted", mutates_args=())
    def counted(x: torch.Tensor) -> torch.Tensor:
        alive.append(sum(each() is not None for each in made))
        made.append(weakref.ref(result := x + 1))
        return result

    counted.register_fake(torch.empty_like)

    def chain(x):
        marker = torch.empty(0, device="meta")
        for _ in range(6):
            x = torch.ops.suture_test.counted(x)
        return x, marker

    assert suture.compile(chain, fullgraph=True)(torch.zeros(1))[0].item() == 6
    assert len(alive) == 6 and max(alive) <= 2 and runs() == [1]


def test_error_of_a_signal_handler_is_not_taken_for_an_operators():
    @torch.library.custom_op("suture_test::signalling", mutates_args=())
    def signalling(x: torch.Tensor) -> torch.Tensor:
        if not raised:
            signal.raise_signal(signal.SIGUSR1)
        return x + 1

    def handler(number, frame):
        raised.append(number)
        raise TimeoutError

    signalling.register_fake(torch.empty_like)
    raised, previous = [], signal.signal(signal.SIGUSR1, handler)
    try:
        with pytest.raises(TimeoutError):
            suture.compile(lambda x: torch.ops.suture_test.signalling(x).to("meta"))(torch.ones(1))
    finally:
        signal.signal(signal.SIGUSR1, previous)
    assert runs() == [1]


def test_threads_lose_no_update_of_an_object():
    class Counter:
        calls = 0

    def step(counter, x):
        counter.calls += 1
        return F.dropout(x.add_(1) * 2).sum()

    def work():
        for _ in range(300):
            compiled(counter, torch.ones(4, device="meta"))

    compiled, counter = compile_always(step), Counter()
    threads = [threading.Thread(target=work) for _ in range(3)]
    for action in threading.Thread.start, threading.Thread.join:
        list(map(action, threads))
    assert counter.calls == 900 and sum(runs()) > 100


def test_a_size_from_data_may_turn_out_to_be_one(device):
    def hits(mask):
        found = mask.nonzero().squeeze()
        return found.dim(), (found * torch.ones(1, 1, device=mask.device)).shape

    report = compare_on(device, hits, *[(torch.arange(6) < count,) for count in (3, 4, 1, 2)])
    assert [(region.runs, region.side_exits) for region in report.regions] == [(4, 1)]


def test_dropout_that_does_nothing_returns_its_operand_at_any_size():
    compiled = suture.compile(lambda x: F.dropout(x, training=False) is x, fullgraph=True, dynamic=True)
    assert compiled(torch.empty(3, 4, device="meta"))


@on_late
def test_a_wait_raises_the_error_of_earlier_work(late):
    def read(y, log):
        log.append("before")
        try:
            return y.item()
        except IndexError:
            return log

    y = torch.ones(3).to("late")[torch.tensor([9]).to("late")]
    assert compile_always(read)(y, []) == ["before"] and side_exits(None) == 1


def test_a_warning_names_the_line_of_its_operator(device):
    def spread(x):
        return x[:1].std(0)

    x = device.put(torch.ones(2, 2))
    for function in spread, *[compile_always(spread)] * 3:
        with pytest.warns(UserWarning, match="degrees of freedom") as caught:
            function(x)
        assert [(each.filename, each.lineno) for each in caught] == [(__file__, spread.__code__.co_firstlineno + 1)]
    assert runs() == [3]


def test_a_recurrent_layer_without_data():
    layer = nn.GRU(4, 5, 2, dropout=0.5, device="meta")
    assert suture.compile(layer, fullgraph=True)(torch.empty(3, 2, 4, device="meta"))[0].shape == (3, 2, 5)


def test_a_signal_loses_no_earlier_write_and_leaves_no_mode_set():
    def step(state, x):
        state.calls += 1
        with torch.autocast("cpu"), torch.no_grad():
            state.total += 1
            return x + 1

    state, x = types.SimpleNamespace(calls=0, total=torch.zeros(())), torch.empty(2, device="meta")
    compiled = compile_always(step, fullgraph=True)
    compiled(state, x)
    for turn in range(300):
        state.calls = int(state.total)
        call_until_signal(time_out, 2e-4 + turn * 1e-6, compiled, state, x)
        assert state.calls - int(state.total) in (0, 1)
        assert torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    assert len(runs()) == 1


def test_a_changing_float_recompiles_no_operator_that_works_in_place():
    compiled, x = suture.compile(lambda x, high: x.uniform_(0, high), fullgraph=True), torch.empty(2, device="meta")
    for high in range(1, 12):
        compiled(x, high / 2)
    assert sum(runs()) == 11 and len(runs()) <= 2
