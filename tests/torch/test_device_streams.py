"""Streams, events and non-blocking copies keep their order inside a region, and a missing wait is pointed out."""

import warnings

import numpy as np
import pytest
import torch

import suture
from tests.support.compiling import break_codes, compile_always, line_of, runs, side_exits

VALUES = torch.arange(1.0, 5.0)
BACKENDS = {"in order": "llvm", "fx": suture.fx_backend("eager")}


@pytest.fixture(params=BACKENDS)
def backend(request):
    return BACKENDS[request.param]


@pytest.fixture(autouse=True)
def no_race_goes_unseen():
    with warnings.catch_warnings(action="error", category=suture.RaceWarning):
        yield


def by_device(module, x):
    module.synchronize()


def by_stream(module, x):
    module.current_stream().synchronize()


def by_event(module, x):
    event = module.Event()
    event.record()
    event.synchronize()


def by_event_of_stream(module, x):
    module.current_stream().record_event().synchronize()


def by_polling(module, x):
    event = module.current_stream().record_event()
    while not event.query():
        pass


def by_item(module, x):
    x[0].item()


def by_blocking_copy(module, x):
    x.cpu()


WAITS = by_device, by_stream, by_event, by_event_of_stream, by_polling, by_item, by_blocking_copy


def delayed(device, x):
    """On a GPU, the work that is queued next starts late enough for a read without a wait to be wrong."""
    if device.name == "cuda":
        torch.cuda._sleep(100_000_000)
    return x


@pytest.mark.parametrize("wait", WAITS)
def test_read_stays_below_its_wait(device, backend, wait):
    def fetch(x, host):
        before = host.sum()
        host.copy_(x * 2, non_blocking=True)
        wait(device.module, x)
        return before, host.sum()

    compiled = suture.compile(fetch, backend=backend, fullgraph=True)
    for scale in 1, 2, 3:
        x, host = device.put(VALUES * scale), device.pinned(4)
        assert [each.item() for each in compiled(delayed(device, x), host)] == [0, 20 * scale]
    assert runs() == [3] and not side_exits(None)


@pytest.mark.parametrize("is_inside", [True, False])
def test_read_by_numpy_stays_below_its_wait(device, backend, is_inside):
    def fetch(x, host, array):
        before = array.sum()
        if is_inside:
            host.copy_(x, non_blocking=True)
        device.module.synchronize()
        return before, array.sum(), host.numpy().max()

    compiled = suture.compile(fetch, backend=backend, fullgraph=True)
    for _ in range(2):
        x, host = delayed(device, device.put(VALUES)), device.pinned(4)
        if not is_inside:
            host.copy_(x, non_blocking=True)
        before, *after = compiled(x, host, host.numpy())
        assert after == [10, 4] and (before == 0 or (device.name == "cuda" and not is_inside))
    assert not break_codes() and any(region.kernels for region in suture.report().regions)


def overlapped(module, x, side):
    y = x + 1
    side.wait_stream(module.current_stream())
    with module.stream(side):
        z = y * 2
        done = side.record_event()
    w = y - 1
    module.current_stream().wait_event(done)
    return z + w


def test_work_on_a_side_stream(device, backend):
    compiled, side = suture.compile(overlapped, backend=backend, fullgraph=True), device.module.Stream()
    for _ in range(2):
        assert compiled(device.module, delayed(device, device.put(VALUES)), side).tolist() == [5, 8, 11, 14]
    assert runs() == [2] and device.module.current_stream() == device.module.default_stream()


@pytest.mark.own_process("late")
@pytest.mark.parametrize("name", BACKENDS)
def test_device_sees_the_calls_of_the_plain_function(late, name):
    x, sides = VALUES.to("late"), [late.Stream(), late.Stream()]
    compiled = suture.compile(overlapped, backend=BACKENDS[name], fullgraph=True)
    compiled(late, x, sides[0])
    logs = []
    for function in overlapped, compiled:
        late.log.clear()
        with late.stream(sides[1]):
            function(late, x, sides[0])
        logs.append(list(late.log))
    assert logs[0] == logs[1] and {entry.stream for entry in logs[0]} == {*sides} and runs() == [2]


def test_error_on_a_side_stream_switches_back(device):
    def failing(x, side):
        with device.module.stream(side):
            return torch.linalg.inv(x * 0)

    with pytest.raises(torch.linalg.LinAlgError):
        compile_always(failing)(device.put(torch.eye(2)), device.module.Stream())
    assert device.module.current_stream() == device.module.default_stream() and side_exits(None) == 1


def into_new(module, x, host):
    copied = x.to("cpu", non_blocking=True)
    return copied + 1


def into_view(module, x, host):
    host[:4].copy_(x, non_blocking=True)
    return host.view(2, 2).sum()


def read_by_numpy(module, x, host):
    host.copy_(x, non_blocking=True)
    return np.sum(host.numpy())


def after_too_early_an_event(module, x, host):
    event = module.current_stream().record_event()
    host.copy_(x, non_blocking=True)
    event.synchronize()
    return host.tolist()


def after_a_wait_of_the_stream(module, x, host):
    host.copy_(x, non_blocking=True)
    module.current_stream().wait_event(module.current_stream().record_event())
    return host[0].item()


RACES = {
    into_new: (1, 2),
    into_view: (1, 2),
    read_by_numpy: (1, 2),
    after_too_early_an_event: (2, 4),
    after_a_wait_of_the_stream: (1, 3),
}


@pytest.mark.parametrize("racy", RACES)
def test_read_without_a_wait_gets_a_warning_with_both_lines(device, backend, racy):
    with pytest.warns(suture.RaceWarning, match="W001") as caught:
        suture.compile(racy, backend=backend, fullgraph=True)(device.module, device.put(VALUES), device.pinned(4))
    [warning] = [str(each.message) for each in caught if each.category is suture.RaceWarning]
    assert all(f"{__file__}:{line_of(racy, offset)} " in warning for offset in RACES[racy])
    assert "W001" in str(suture.report())


def test_destination_may_be_returned_or_viewed_without_a_wait(device):
    def start(x):
        return x.to("cpu", non_blocking=True)[1:].detach().numpy()

    array = suture.compile(start, fullgraph=True)(device.put(VALUES))
    device.module.synchronize()
    assert array.tolist() == [2, 3, 4] and runs() == [1]
