"""Queues and pipelines must keep work on a device in order, and a copy must wait for nothing but its own work.

Each case runs on the late device, and on CUDA where there is a GPU.
"""

import concurrent.futures
import types

import numpy as np
import pytest
import torch
from torch._subclasses import FakeTensorMode

import suture
from suture._async.arrays import addresses_of, overlap
from tests.support.processes import run_python
from tests.torch.devices import CYCLES, on_cuda, on_late

TIMEOUT = 20
VALUES = torch.arange(12.0).reshape(3, 4)


@pytest.fixture(params=["default stream", "side stream"])
def stream(request, device):
    stream = device.module.Stream() if request.param == "side stream" else device.module.default_stream()
    with device.module.stream(stream):
        yield stream


DESTINATIONS = {
    "pinned": lambda device: device.pinned(3, 4),
    "pinned, transposed": lambda device: device.pinned(4, 3, dtype=torch.float64).t(),
    "pageable": lambda device: torch.zeros(3, 4),
    "pageable, strided": lambda device: torch.zeros(3, 8, dtype=torch.int16)[:, ::2],
    "ndarray": lambda device: np.zeros((3, 4), np.float32),
    "ndarray, reversed": lambda device: np.zeros((3, 4), np.int64, order="F")[::-1],
    "device": lambda device: device.put(torch.zeros(3, 4)),
    "device, transposed": lambda device: device.put(torch.zeros(4, 3, dtype=torch.float16)).t(),
}


@pytest.mark.parametrize("kind", DESTINATIONS)
def test_a_copy_follows_its_source_and_completes_when_the_data_is_there(device, stream, kind):
    source, destination = device.put(VALUES), DESTINATIONS[kind](device)
    with device.busy():
        copied = suture.Queue().copy(source.add_(1), destination)
        device.assert_waits(copied)
    assert copied.result(TIMEOUT) is destination
    assert device.read(destination) == (VALUES + 1).tolist()


@pytest.mark.parametrize("kind", [kind for kind in DESTINATIONS if "device" not in kind])
def test_a_copy_to_the_device_follows_the_readers_of_its_destination(device, stream, kind):
    source, destination, total = DESTINATIONS[kind](device), device.put(VALUES), device.put(VALUES)
    source[...] = 7
    with device.busy():
        total.add_(destination)
        copied = suture.Queue().copy(source, destination)
        device.assert_waits(copied)
    copied.result(TIMEOUT)
    source[...] = 0
    assert device.read(destination) == [[7] * 4] * 3
    assert device.read(total) == (2 * VALUES).tolist()


@pytest.mark.parametrize("kind", ["pinned", "pageable", "ndarray", "device"])
def test_a_copy_waits_neither_for_later_work_nor_for_other_streams(device, stream, kind):
    source, destination = device.put(VALUES), DESTINATIONS[kind](device)
    is_default, gate = stream == device.module.default_stream(), concurrent.futures.Future()
    with device.busy(device.module.Stream() if is_default else device.module.default_stream()) as unrelated:
        copied = suture.Queue().copy(source.add_(1), destination, after=gate)
        with device.busy() as later:
            gate.set_result(None)
            copied.result(TIMEOUT)
            assert not unrelated.query() and not later.query()
            assert device.read(destination) == (VALUES + 1).tolist()


def test_a_copy_overtakes_one_that_waits(device):
    source, first, second = device.put(VALUES), device.pinned(3, 4), device.pinned(3, 4)
    with suture.Queue(out_of_order=True) as queue, device.busy():
        slow = queue.copy(source, first)
        device.assert_waits(slow)
        with device.module.stream(device.module.Stream()):
            assert torch.equal(queue.copy(source, second).result(TIMEOUT), VALUES)
        assert not slow.done()
    assert torch.equal(first, VALUES)


@pytest.mark.parametrize("link", ["argument", "after", "order", "order past a cancelled task", "a copy on the host"])
def test_a_copy_follows_a_task_on_another_stream(device, stream, link):
    source, host, queue = device.put(VALUES), device.pinned(3, 4), suture.Queue(out_of_order="order" not in link)
    with device.busy():
        task = queue.submit(source.add_, 1)
        task.result(TIMEOUT)
        if "cancelled" in link:
            assert queue.submit(print, after=concurrent.futures.Future()).cancel()
        if "host" in link:
            task = queue.copy(np.ones(1), np.ones(1), after=task)
        with device.module.stream(device.module.Stream()):
            after = [task] if link in ("after", "a copy on the host") else []
            copied = queue.copy(task if link == "argument" else source, host, after)
        device.assert_waits(copied)
    assert torch.equal(copied.result(TIMEOUT), VALUES + 1)


def test_a_copy_follows_a_task_that_starts_after_the_call(device, stream):
    source, host, gate = device.put(VALUES), device.pinned(3, 4), concurrent.futures.Future()
    queue = suture.Queue(out_of_order=True)
    copied = queue.copy(queue.submit(source.add_, 1, after=gate), host)
    with device.busy():
        gate.set_result(None)
        device.assert_waits(copied)
    assert torch.equal(copied.result(TIMEOUT), VALUES + 1)


def test_a_copy_follows_another_executor_on_the_default_stream(device, stream):
    source, host = device.put(VALUES), device.pinned(3, 4)
    with concurrent.futures.ThreadPoolExecutor(1) as pool, device.busy(device.module.default_stream()):
        copied = suture.Queue().copy(pool.submit(source.add_, 1), host)
        device.assert_waits(copied)
    assert torch.equal(copied.result(TIMEOUT), VALUES + 1)


@pytest.mark.parametrize("out_of_order", [False, True])
def test_a_task_follows_one_on_another_stream(device, out_of_order):
    x, queue = device.put(VALUES), suture.Queue(out_of_order)
    with device.busy():
        first = queue.submit(x.add_, 1)
        with device.module.stream(side := device.module.Stream()):
            queue.submit(x.mul_, 2, after=[first] * out_of_order).result(TIMEOUT)
    side.synchronize()
    assert device.read(x) == ((VALUES + 1) * 2).tolist()


def test_a_round_trip(device, stream):
    staged, host = device.put(torch.zeros(3, 4)), np.zeros((3, 4))
    with suture.Queue(out_of_order=True) as queue:
        queue.copy(queue.submit(lambda x: x * 2, queue.copy(VALUES.numpy(), staged)), host)
    assert host.tolist() == (VALUES * 2).tolist()


def test_memory_may_overlap_on_a_device(device, stream):
    x = device.put(torch.arange(6.0))
    suture.Queue().copy(x[:-1], x[1:]).result(TIMEOUT)
    assert device.read(x) == [0, 0, 1, 2, 3, 4]


def test_a_failed_copy_leaves_the_queue_in_order(device, stream):
    source, host, queue = device.put(VALUES), device.pinned(3, 4), suture.Queue()
    failed, copied = queue.copy(source, np.zeros(2)), queue.copy(source.add_(1), host)
    assert isinstance(failed.exception(TIMEOUT), ValueError)
    assert torch.equal(copied.result(TIMEOUT), VALUES + 1)


def test_a_copy_on_the_host_waits_for_no_device(device):
    with device.busy() as event:
        queue = suture.Queue()
        assert queue.copy(queue.submit(np.ones, 2), torch.zeros(2)).result(TIMEOUT).tolist() == [1, 1]
        assert not event.query()


def test_tasks_and_stages_have_the_callers_stream_and_autocast(device, stream):
    def state(_=None):
        autocast = torch.is_autocast_enabled(device.name) and torch.get_autocast_dtype(device.name)
        return device.module.current_stream(), device.module.current_device(), autocast

    with suture.Queue() as queue:
        with torch.autocast(device.name, torch.bfloat16):
            assert queue.submit(state).result(TIMEOUT) == (stream, 0, torch.bfloat16)
            assert list(suture.pipeline(abs, state).map([0])) == [(stream, 0, torch.bfloat16)]
        with device.module.stream(device.module.default_stream()):
            assert queue.submit(state).result(TIMEOUT) == (device.module.default_stream(), 0, False)


def test_stages_follow_the_callers_work(device, stream):
    frames = [device.put(VALUES + index) for index in range(3)]
    with device.busy():
        results = suture.pipeline(lambda x: x * 2, lambda x: x + 1).map([frame.add_(1) for frame in frames])
        results = list(results)
    assert [result.tolist() for result in results] == [((VALUES + index) * 2 + 3).tolist() for index in range(3)]


@on_late
def test_a_copy_waits_on_an_event_of_its_own_stream(late):
    suture.Queue().copy(torch.ones(2, device="late"), np.zeros(2)).result(TIMEOUT)
    [own] = [entry.stream for entry in late.log if entry.name == "copy_"]
    assert own is not late.default_stream() and late.log[-1] == ("Event.synchronize", own)
    assert not {"synchronize", "Stream.synchronize"} & set(late.names())


@on_late
def test_equal_addresses_on_two_devices_do_not_overlap(late):
    x = torch.ones(4, device="late")
    host = torch.empty(0).set_(x.untyped_storage().host)
    assert host.data_ptr() == x.data_ptr() and not overlap(addresses_of(x), addresses_of(host))
    assert overlap(addresses_of(x), addresses_of(x[1:])) and overlap(addresses_of(host), addresses_of(host.numpy()))


@on_late
def test_a_device_without_streams_is_waited_for(late, monkeypatch):
    module = types.SimpleNamespace(synchronize=late.synchronize)
    monkeypatch.setattr(torch, "late", module)
    monkeypatch.setattr(torch, "get_device_module", lambda device: module)
    queue, destination = suture.Queue(), torch.empty(2, device="late")
    queue.copy(queue.submit(torch.ones, 2, device="late"), destination).result(TIMEOUT)
    assert late.peek(destination).tolist() == [1, 1]


@on_cuda
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_second_gpu():
    with torch.cuda.device(1), torch.cuda.stream(side := torch.cuda.Stream()), suture.Queue() as queue:
        assert queue.submit(lambda: (torch.cuda.current_device(), torch.cuda.current_stream())).result() == (1, side)
        source, destination = VALUES.cuda(1), torch.zeros(3, 4, device="cuda:0")
        torch.cuda._sleep(CYCLES)
        queue.copy(source.add_(1), destination)
    assert torch.equal(destination.cpu(), VALUES + 1)


@pytest.mark.filterwarnings("error")
def test_tensors_without_data():
    with FakeTensorMode():
        fake, other = torch.empty(3, 4), torch.empty(3, 4)
    meta, queue = torch.empty(3, 4, device="meta"), suture.Queue()
    for source, destination in (VALUES, meta), (VALUES.numpy(), meta), (meta, meta), (fake, other):
        assert queue.copy(source, destination).result(TIMEOUT) is destination
    assert isinstance(queue.copy(meta, torch.empty(3, 4)).exception(TIMEOUT), NotImplementedError)


@on_late
def test_a_fake_tensor_does_not_touch_the_device_that_it_names(late):
    with FakeTensorMode():
        source, destination = torch.empty(2, device="late"), torch.empty(2, device="late")
    late.log.clear()
    assert suture.Queue().copy(source, destination).result(TIMEOUT) is destination and not late.log


def test_cuda_is_not_initialised():
    process = run_python("""
        import torch
        torch.cuda._lazy_init = None  # A call would raise, whether or not there is a GPU.
        torch.set_autocast_enabled("cuda", True)
        torch.set_autocast_dtype("cuda", torch.bfloat16)
        with suture.Queue() as queue:
            queue.copy(queue.submit(torch.ones, 2), np.zeros(2)).result()
            assert queue.submit(torch.is_autocast_enabled, "cuda").result()
        assert list(suture.pipeline(torch.ones, len).map([2])) == [2]
        assert not torch.cuda.is_initialized()
    """)
    assert process.returncode == 0, process.stderr
