"""Models the thread-local state that PyTorch's operations depend on, and the functions that read and change it."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.nn.modules import module
from torch.utils._device import DeviceContext
from torch.utils.module_tracker import ModuleTracker

from ..intrinsics import cannot_trace, confined_to_region
from ..registry import stands_for

_core = torch._C

# An observer is a mode or transform that must see every operation. Each row has its name, a getter, and what the getter
# returns when the observer is not active.
OBSERVERS = (
    ("A `TorchFunctionMode`, such as a default device,", _core._is_torch_function_mode_enabled, False),
    ("A `TorchDispatchMode`", _core._len_torch_dispatch_stack, 0),
    ("A transform of `torch.func`", _core._are_functorch_transforms_active, False),
    ("`torch.jit.trace`", _core._is_tracing, False),
    ("Forward-mode differentiation", partial(vars(torch.autograd.forward_ad).get, "_current_level"), -1),
)

REGISTRATIONS = torch.library._impls  # Each is "namespace/operator/dispatch key".
_KEYS_OF_CPU_TENSORS = {
    *("", "CPU", "Autograd", "AutogradCPU", "AutocastCPU", "ADInplaceOrView", "BackendSelect"),
    *("CompositeImplicitAutograd", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional"),
}

# `is_compiling()` is false for these callers. Otherwise the first would skip the hooks that must run after an error,
# and the second would call Dynamo.
TOLD_THEY_ARE_EAGER = [torch.nn.Module._call_impl.__code__, torch.nn.functional.pad.__code__]


def observer() -> str | None:
    """Names the active observer, if there is one."""
    return next((name[0].lower() + name[1:].rstrip(",") for name, state, idle in OBSERVERS if state() != idle), None)


def choice_of_device() -> str | None:
    """Describes the active observers if they only decide where tensors are made, and otherwise returns None.

    Those are `FakeTensorMode` and a default device other than the CPU. Recorded operators obey them as they run.
    """
    functions = [_core._get_function_stack_at(at) for at in range(_core._len_torch_function_stack())]
    dispatchers = [_core._get_dispatch_stack_at(at) for at in range(_core._len_torch_dispatch_stack())]
    if any(type(mode) is not DeviceContext for mode in functions) or (functions and functions[-1].device.type == "cpu"):
        return None
    if any(type(mode) is not FakeTensorMode or mode.shape_env is not None for mode in dispatchers):
        return None
    if any(state() != idle for _, state, idle in OBSERVERS[2:]) or not (functions or dispatchers):
        return None
    return "fake tensors " * len(dispatchers) + f"on {functions[-1].device if functions else 'cpu'}"


def _restore_order(hooks: Any, keys: list[int]) -> None:
    for key in reversed(keys):
        if key in hooks:
            hooks.move_to_end(key, last=False)


def suspend_modes() -> contextlib.ExitStack:
    """Suspends the active modes until the result is closed.

    A transform or a trace cannot start at a backward pass, so those are left alone.
    """
    suspension = contextlib.ExitStack()
    while _core._len_torch_dispatch_stack():
        suspension.callback(_core._push_on_torch_dispatch_stack, _core._pop_torch_dispatch_stack(None))
    while _core._len_torch_function_stack():
        suspension.callback(_core._push_on_torch_function_stack, _core._pop_torch_function_stack())
    forward_ad = torch.autograd.forward_ad
    if (level := forward_ad._current_level) >= 0:
        suspension.callback(setattr, forward_ad, "_current_level", level)
        forward_ad._current_level = -1
    return suspension


def suspend_module_trackers() -> contextlib.ExitStack:
    """Suspends the hooks with which a mode such as `FlopCounterMode` follows modules, since they would be breaks."""
    suspension = contextlib.ExitStack()
    for hooks in module._global_forward_pre_hooks, module._global_forward_hooks:
        suspension.callback(_restore_order, hooks, list(hooks))
        for key, hook in list(hooks.items()):
            if isinstance(getattr(hook, "__self__", None), ModuleTracker):
                suspension.callback(hooks.__setitem__, key, hooks.pop(key))
    return suspension


def replaces_kernel() -> bool:
    """Whether `torch.library` has replaced a CPU kernel of PyTorch's own.

    Any operator may call any other, so one replaced kernel leaves all of them to PyTorch.
    """
    registered = (entry.split("/") for entry in list(REGISTRATIONS))
    return any(namespace == "aten" and key in _KEYS_OF_CPU_TENSORS for namespace, _, key in registered)


@dataclasses.dataclass(eq=False)
class Mode:
    name: str  # Guards are printed with this name.
    get: Callable[[], Any]
    set: Callable[[Any], Any]


def current(mode: Mode) -> Any:
    return mode.get()


def change(mode: Mode, value: Any) -> None:
    """The tracer calls `set` at the region's exit, unless the value has been put back by then."""
    mode.set(value)


@contextlib.contextmanager
def in_modes(values: dict[Mode, Any]) -> Iterator[None]:
    """Sets modes temporarily for a running region, which makes its traced changes of mode only at its exit."""
    outer = {mode: value for mode in values if (value := mode.get()) != values[mode]}
    try:
        for mode in outer:
            mode.set(values[mode])
        yield
    finally:
        for mode, value in outer.items():
            mode.set(value)


def _nesting() -> int:
    try:
        return int(torch.autocast_increment_nesting()) - 1
    finally:  # A signal handler may raise after the call above.
        torch.autocast_decrement_nesting()


def _nest(depth: int) -> None:
    while (now := _nesting()) != depth:
        (torch.autocast_increment_nesting if now < depth else torch.autocast_decrement_nesting)()


AUTOCAST: dict[str, tuple[Mode, Mode]] = {}  # This has whether it is on, and its dtype, for each type of device.


def autocast_modes(device_type: str) -> tuple[Mode, ...]:
    """Returns the entry of `AUTOCAST`, after making it, or nothing if the device has no autocast."""

    def mode(get: Any, set: Any) -> Mode:
        return Mode(f"torch.{get.__name__}({device_type!r})", partial(get, device_type), partial(set, device_type))

    if device_type not in AUTOCAST and _core._is_autocast_available(device_type):
        is_on = mode(torch.is_autocast_enabled, torch.set_autocast_enabled)
        AUTOCAST[device_type] = is_on, mode(torch.get_autocast_dtype, torch.set_autocast_dtype)
    return AUTOCAST.get(device_type, ())


GRADIENTS = Mode("torch.is_grad_enabled()", torch.is_grad_enabled, _core._set_grad_enabled)
INFERENCE = Mode("torch.is_inference_mode_enabled()", torch.is_inference_mode_enabled, lambda _: None)
BELOW_AUTOGRAD = Mode(
    "whether autograd's dispatch keys are excluded",
    partial(_core._dispatch_tls_is_dispatch_key_excluded, _core.DispatchKey.AutogradFunctionality),
    lambda _: None,
)
DEFAULT_DTYPE = Mode("torch.get_default_dtype()", torch.get_default_dtype, _core._set_default_dtype)
for _device_type in "cpu", "cuda", "mps", "xpu":
    autocast_modes(_device_type)
CPU_AUTOCAST, CPU_AUTOCAST_DTYPE = AUTOCAST["cpu"]
CACHES_CASTS = Mode(
    "torch.is_autocast_cache_enabled()", torch.is_autocast_cache_enabled, torch.set_autocast_cache_enabled
)
AUTOCAST_DEPTH = Mode("the depth of autocast blocks", _nesting, _nest)


def is_of_autograd_or_autocast(mode: Mode) -> bool:
    return mode in (GRADIENTS, CACHES_CASTS, AUTOCAST_DEPTH) or any(mode in modes for modes in AUTOCAST.values())


def _follow_getter(mode: Mode) -> None:
    @stands_for(mode.get)
    def get(*, _mode: Mode = mode) -> Any:
        return current(_mode)


def switch(mode: Mode) -> Mode:
    """Lets traced code turn the mode on and off."""

    @stands_for(mode.set)
    def set(value: Any, /, *, _mode: Mode = mode) -> None:
        _change_to(_mode, value, bool)

    _follow_getter(mode)
    return mode


_follow_getter(INFERENCE)
_follow_getter(DEFAULT_DTYPE)
switch(GRADIENTS)
switch(CACHES_CASTS)


def _change_to(mode: Mode, value: Any, kind: type) -> None:
    if type(value) is not kind:
        cannot_trace("a change of PyTorch's mode", value)
    change(mode, value)


def _of_device(device: Any) -> tuple[Mode, Mode]:
    if type(device) is not str or device not in AUTOCAST:
        cannot_trace("autocast for this device", device)
    return AUTOCAST[device]


@stands_for(torch.is_autocast_enabled)
def _is_autocast_enabled(device_type: Any = "cuda") -> Any:
    return current(_of_device(device_type)[0])


@stands_for(torch.set_autocast_enabled)
def _set_autocast_enabled(*arguments: Any) -> None:
    device, enabled = ("cuda", *arguments)[-2:]
    _change_to(_of_device(device)[0], enabled, bool)


@stands_for(torch.get_autocast_dtype)
def _get_autocast_dtype(device_type: Any) -> Any:
    return current(_of_device(device_type)[1])


@stands_for(torch.set_autocast_dtype)
def _set_autocast_dtype(device_type: Any, dtype: Any) -> None:
    _change_to(_of_device(device_type)[1], dtype, torch.dtype)


@stands_for(_core._is_any_autocast_enabled)
def _is_any_autocast_enabled() -> bool:
    return any([current(mode) for mode, _ in AUTOCAST.values()])  # noqa: C419


@stands_for(torch.autocast_increment_nesting)
def _enter_autocast() -> Any:
    change(AUTOCAST_DEPTH, current(AUTOCAST_DEPTH) + 1)
    return current(AUTOCAST_DEPTH)


@stands_for(torch.autocast_decrement_nesting)
def _leave_autocast() -> Any:
    change(AUTOCAST_DEPTH, current(AUTOCAST_DEPTH) - 1)
    return current(AUTOCAST_DEPTH)


class _InferenceScope:
    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled

    def __enter__(self) -> None:
        self.outer = current(INFERENCE), current(GRADIENTS)
        change(INFERENCE, self.enabled)
        change(GRADIENTS, not self.enabled)

    def __exit__(self, *error: Any) -> None:
        change(INFERENCE, self.outer[0])
        change(GRADIENTS, self.outer[1])


@stands_for(_core._InferenceMode)
def _inference_mode(enabled: bool) -> Any:
    if type(enabled) is not bool:
        cannot_trace("inference mode", enabled)
    return confined_to_region(_InferenceScope(enabled))
