"""Orders work on the streams of PyTorch's devices, without importing PyTorch or initialising a device.

A call on a device returns when its work is queued on the thread's current stream. So whoever takes over from that
thread needs a *mark* of how far the stream must get. Only what the modules of devices have in common is used here.
"""

import contextlib
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from .arrays import device_of


class Mark(NamedTuple):
    """The work on `stream` up to `event`. With no event, it is all that the stream has when the mark is waited for."""

    stream: Any
    event: Any = None


Marks = frozenset[Mark]
NO_MARKS: Marks = frozenset()
_idle_streams: dict[Any, list[Any]] = {}  # The keys are devices.


def _module_of(device: Any) -> Any:
    try:
        return sys.modules["torch"].get_device_module(device)
    except RuntimeError:  # A device need not have a module.
        return None


def _has_streams(module: Any) -> bool:
    return all(hasattr(module, name) for name in ("Stream", "Event", "stream", "current_stream"))


def _is_in_use(module: Any) -> bool:
    """Any other question would initialise the device. CUDA also says no in a forked child, which cannot use it."""
    return module is not None and getattr(module, "is_initialized", lambda: True)() and _has_streams(module)


def _modules_in_use() -> list[Any]:
    if not hasattr(torch := sys.modules.get("torch"), "autocast"):
        return []
    assert torch is not None
    names = "cuda", "xpu", "mtia", torch._C._get_privateuse1_backend_name()
    return [module for name in names if _is_in_use(module := vars(torch).get(name))]


def _is_default(module: Any, stream: Any) -> bool:
    return bool(stream == module.default_stream(stream.device)) if hasattr(module, "default_stream") else False


def _all_current_streams() -> Iterator[tuple[Any, bool]]:
    """Yields each device's current stream, the current device's last, and whether the thread has selected it.

    The other streams must be left alone if possible, since their first use takes memory on their device.
    """
    for module in _modules_in_use():
        current = module.current_device()
        for index in range(module.device_count()):
            if index != current:
                yield (stream := module.current_stream(index)), not _is_default(module, stream)
        yield module.current_stream(current), True


def selected_streams() -> list[Any]:
    """Returns the streams that another thread must `select`, in this order, to queue work where this one does."""
    return [stream for stream, is_selected in _all_current_streams() if is_selected]


@contextlib.contextmanager
def select(stream: Any) -> Iterator[None]:
    """Makes the stream and its device current."""
    module = _module_of(stream.device)
    # If the stream's context changed the device, it would initialise the thread's former device as it went back.
    device = module.device(stream.device) if hasattr(module, "device") else contextlib.nullcontext()
    with device, module.stream(stream):
        yield


def devices_of(values: Iterable[Any]) -> set[Any]:
    return {device for value in values if (device := device_of(value)) is not None}


def _event_on(stream: Any) -> Any:
    event = _module_of(stream.device).Event()
    event.record(stream)
    return event


def mark_current_streams() -> Marks:
    """Marks all that this thread may have queued."""
    return frozenset(Mark(stream, _event_on(stream) if used else None) for stream, used in _all_current_streams())


def mark_devices(devices: Iterable[Any]) -> Marks:
    """Marks what this thread has queued on these devices."""
    streams = [module.current_stream(device) for device in devices if _has_streams(module := _module_of(device))]
    return frozenset(Mark(stream, _event_on(stream)) for stream in streams)


def mark_default_streams() -> Marks:
    """Marks where a thread has queued its work if it has not selected a stream."""
    modules = [module for module in _modules_in_use() if hasattr(module, "default_stream")]
    return frozenset(Mark(module.default_stream(index)) for module in modules for index in range(module.device_count()))


def unfinished(marks: Marks) -> Marks:
    usable = (mark for mark in marks if _is_in_use(_module_of(mark.stream.device)))
    return frozenset(mark for mark in usable if mark.event is None or not mark.event.query())


def follow(marks: Marks) -> None:
    """Puts what this thread queues from now on after the marks. The thread itself does not wait."""
    for stream, event in marks:
        module = _module_of(stream.device)
        if _is_in_use(module) and (current := module.current_stream(stream.device)) != stream:
            current.wait_event(_event_on(stream) if event is None else event)


@contextlib.contextmanager
def _own_stream(module: Any, device: Any) -> Iterator[None]:
    # CUDA deals out a few streams of each priority in turn. So these are reused, and are not of the usual priority,
    # lest one be the same as a stream of the program's, or of another copy.
    idle = _idle_streams.setdefault(device, [])
    try:
        stream = idle.pop()
    except IndexError:
        stream = module.Stream(device, priority=-1)
    try:
        with select(stream):
            yield
    finally:
        _event_on(stream).synchronize()
        idle.append(stream)


@contextlib.contextmanager
def apart(devices: Collection[Any], marks: Marks) -> Iterator[None]:
    """Runs a block after the marks on these devices, on streams that have no other work, and waits for its work."""
    # The thread waits rather than the stream, since a copy may read or write the host's memory as soon as it is called.
    for stream, event in marks:
        if stream.device in devices:
            (_event_on(stream) if event is None else event).synchronize()
    with contextlib.ExitStack() as stack:
        for device in devices:
            if _has_streams(module := _module_of(device)):
                stack.enter_context(_own_stream(module, device))
            elif hasattr(module, "synchronize"):  # Such a device has one line of work, and no other way to wait.
                stack.callback(module.synchronize)
        yield
