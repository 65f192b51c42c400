"""Lets a test run on the late device, and on CUDA where there is a GPU."""

import contextlib

import pytest
import torch

import suture

CYCLES = 2_000_000_000  # A GPU takes about a second for these.
# Once suture has met a fake CUDA tensor, a backward pass starts a thread for that device, which later tests would see.
on_fake_cuda = pytest.mark.own_process("fake cuda")
on_late = pytest.mark.own_process("late")
# CUDA also gets a process of its own, since it would not survive the forks of other tests.
on_cuda = pytest.mark.own_process("cuda") if torch.cuda.is_available() else pytest.mark.skip(reason="needs a GPU")


class Device:
    def __init__(self, name):
        self.name, self.module = name, torch.get_device_module(name)

    def warm_up(self):
        """CUDA may wait for the whole device when it first loads a kernel, or makes its streams."""
        self.module.Stream()
        x = self.put(torch.ones(3, 4))
        suture.Queue().copy(x.add_(1).mul_(2).add_(x), self.pinned(3, 4)).result()
        if self.name == "cuda":
            torch.cuda._sleep(1)

    def put(self, tensor):
        result = tensor.to(self.name)
        self.module.synchronize()
        return result

    def pinned(self, *shape, dtype=torch.float32):
        return torch.zeros(shape, dtype=dtype, pin_memory=self.name == "cuda")

    def read(self, tensor):
        """Returns what the tensor's memory holds, without a wait for the streams that may write it."""
        if not isinstance(tensor, torch.Tensor) or tensor.is_cpu:
            return tensor.tolist()
        with self.module.stream(self.module.Stream()):
            return tensor.cpu().tolist()

    @contextlib.contextmanager
    def busy(self, stream=None):
        """Delays the stream's next work, and gives an event that fires when the delay is over."""
        stream = stream or self.module.current_stream()
        if self.name == "late":
            with self.module.hold(stream):
                yield stream.record_event()
        else:
            with self.module.stream(stream):
                torch.cuda._sleep(CYCLES)
            yield stream.record_event()

    def assert_waits(self, future):
        if self.name == "late":
            self.module.await_blocked()
        assert not future.done()
