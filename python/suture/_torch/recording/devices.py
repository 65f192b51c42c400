"""Lists the functions of streams, events and devices, which a region calls in their place among its operators.

Each device's module has the names of `torch.cuda`, or some of them.
"""

import enum
import functools
import inspect
from types import ModuleType
from typing import Any, NamedTuple

import torch

from ..._prelude.tensors.modes import Mode, autocast_modes


class Role(enum.Enum):
    QUERY = enum.auto()  # It changes nothing.
    ORDER = enum.auto()  # It orders work on the device, and the host goes on.
    MARK = enum.auto()  # It records an event, which is its first argument or its result.
    SWITCH = enum.auto()  # It changes the current stream or device.
    WAIT = enum.auto()  # The host waits for a stream or a device.
    WAIT_FOR_EVENT = enum.auto()  # The host waits for the event that is its first argument.


SELF = object()


class DeviceCall(NamedTuple):
    name: str
    role: Role
    result: Any  # It is None, `SELF`, the class of an object, or the dtype of a number.


# A string as the result names a class of the device's module.
_ROWS = (
    ("Stream", Role.QUERY, "Stream"),
    ("Event", Role.QUERY, "Event"),
    ("StreamContext", Role.QUERY, "StreamContext"),
    ("device", Role.QUERY, "device"),
    ("stream", Role.QUERY, "StreamContext"),
    ("current_stream", Role.QUERY, "Stream"),
    ("default_stream", Role.QUERY, "Stream"),
    ("set_stream", Role.SWITCH, None),
    ("set_device", Role.SWITCH, None),
    ("StreamContext.__enter__", Role.SWITCH, None),
    ("StreamContext.__exit__", Role.SWITCH, None),
    ("device.__enter__", Role.SWITCH, None),
    ("device.__exit__", Role.SWITCH, None),
    ("Stream.__enter__", Role.SWITCH, SELF),
    ("Stream.__exit__", Role.SWITCH, None),
    ("Stream.wait_stream", Role.ORDER, None),
    ("Stream.wait_event", Role.ORDER, None),
    ("Event.wait", Role.ORDER, None),
    ("Stream.record_event", Role.MARK, "Event"),
    ("Event.record", Role.MARK, None),
    ("Event.elapsed_time", Role.QUERY, torch.float64),
    ("synchronize", Role.WAIT, None),
    ("Stream.synchronize", Role.WAIT, None),
    ("Stream.query", Role.WAIT, torch.bool),
    ("Event.synchronize", Role.WAIT_FOR_EVENT, None),
    ("Event.query", Role.WAIT_FOR_EVENT, torch.bool),
)

# The keys are ids, since the tracer asks about callables of any kind. Their modules keep the callables alive.
CALLS: dict[int, DeviceCall] = {}


def add_call(callee: Any, name: str, role: Role, result: Any) -> None:
    CALLS.setdefault(id(callee), DeviceCall(name, role, result))


@functools.cache
def _add_calls_of(module: ModuleType) -> None:
    def find(path: str) -> Any:
        first, *rest = path.split(".")
        # `torch.accelerator` deals in `torch.Stream` and `torch.Event`.
        start = getattr(torch if module is torch.accelerator and first in ("Stream", "Event") else module, first, None)
        return inspect.getattr_static(start, rest[0], None) if rest else start

    for path, role, result in _ROWS:
        callee, made = find(path), find(result) if isinstance(result, str) else result
        if callable(callee) and (made is None) == (result is None):
            add_call(callee, f"{module.__name__.rpartition('.')[2]}.{path}", role, made)


def find_calls() -> None:
    """Brings `CALLS` up to date, since a program may register a device at any time."""
    own = torch._C._get_privateuse1_backend_name()
    for name in "accelerator", "cuda", "xpu", "mps", "mtia", own:
        if (module := vars(torch).get(name)) is not None:
            _add_calls_of(module)
    if own in vars(torch):
        autocast_modes(own)


@functools.cache
def current_device_mode(device_type: str) -> Mode | None:
    """Returns the mode that gives the index of a device that is named without one."""
    module = vars(torch).get(device_type)
    if device_type == "cpu" or not hasattr(module, "current_device"):
        return None
    is_ready = getattr(module, "is_initialized", lambda: True)
    return Mode(
        f"torch.{device_type}.current_device()", lambda: module.current_device() if is_ready() else 0, lambda _: None
    )


add_call(torch._C.TensorBase.record_stream, "aten.record_stream", Role.ORDER, None)
