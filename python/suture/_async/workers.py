"""Starts and stops the threads of queues and pipelines, and carries the caller's modes over to them."""

import atexit
import contextlib
import contextvars
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from .. import _core
from . import devices

SECONDS_TO_FINISH = 5.0
_AUTOCAST_DEVICES = "cpu", "cuda", "xpu", "mps", "mtia", "maia", "hpu", "xla", "ipu", "privateuseone"


class Activity(Protocol):
    def stop(self) -> None:
        """Prevents any more work from starting."""

    def await_idle(self, deadline: float) -> None: ...


ACTIVITIES: "weakref.WeakSet[Activity]" = weakref.WeakSet()


def start(name: str, work: Callable[[], None]) -> threading.Thread:
    def run() -> None:
        _core.name_thread(name)
        _core.unbind_caller()
        work()

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread


@atexit.register
def _stop_all() -> None:
    """Gives running work time to finish, since a thread that is in a library at shutdown may abort the process."""
    activities = list(ACTIVITIES)
    for activity in activities:
        activity.stop()
    deadline = time.monotonic() + SECONDS_TO_FINISH
    with contextlib.suppress(KeyboardInterrupt):
        for activity in activities:
            activity.await_idle(deadline)


os.register_at_fork(after_in_child=ACTIVITIES.clear)


@contextlib.contextmanager
def _autocast(torch: Any, device: str, dtype: Any) -> Iterator[None]:
    """`torch.autocast` would check the dtype again, for which it may initialise the device."""
    was_enabled, previous_dtype = torch.is_autocast_enabled(device), torch.get_autocast_dtype(device)
    torch.set_autocast_enabled(device, True)
    torch.set_autocast_dtype(device, dtype)
    torch.autocast_increment_nesting()
    try:
        yield
    finally:
        if torch.autocast_decrement_nesting() == 0:
            torch.clear_autocast_cache()
        torch.set_autocast_enabled(device, was_enabled)
        torch.set_autocast_dtype(device, previous_dtype)


class Modes:
    """A snapshot of the calling thread's modes, under which work can run on another thread.

    It has the context variables, which hold `np.errstate`, and PyTorch's gradient, inference, autocast and function
    modes, and its current devices and streams.
    """

    def __init__(self) -> None:
        self._context = contextvars.copy_context()
        self._streams = devices.selected_streams()
        self._torch: tuple[Any, ...] | None = None
        if hasattr(torch := sys.modules.get("torch"), "autocast"):
            assert torch is not None
            autocast = {on: torch.get_autocast_dtype(on) for on in _AUTOCAST_DEVICES if torch.is_autocast_enabled(on)}
            functions = [torch._C._get_function_stack_at(at) for at in range(torch._C._len_torch_function_stack())]
            self._torch = torch, torch.is_inference_mode_enabled(), torch.is_grad_enabled(), autocast, functions

    @contextlib.contextmanager
    def _of_torch(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if self._torch:
                torch, is_inference, records_gradients, autocast, functions = self._torch
                if is_inference:
                    stack.enter_context(torch.inference_mode())
                stack.enter_context(torch.set_grad_enabled(records_gradients))
                for device, dtype in autocast.items():
                    stack.enter_context(_autocast(torch, device, dtype))
                for stream in self._streams:
                    stack.enter_context(devices.select(stream))
                # A mode is pushed rather than entered again, since entering overwrites the state that it will restore.
                for mode in functions:
                    torch._C._push_on_torch_function_stack(mode)
                    stack.callback(torch._C._pop_torch_function_stack)
            yield

    def run(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        with self._of_torch():
            return self._context.copy().run(fn, *args, **kwargs)


def name_of(fn: Any) -> str:
    name = getattr(fn, "__name__", None)
    return name if isinstance(name, str) else type(getattr(fn, "__wrapped__", fn)).__name__
