"""Implements `suture.Queue`."""

import concurrent.futures
import time
from collections.abc import Callable, Iterable
from types import TracebackType
from typing import Any, Self

from .._settings import require_bool
from . import devices
from .arrays import is_array
from .copies import copy_into
from .futures import NO_TICKET, AnyFuture, Future, Order, Task, dispatcher

After = Iterable[AnyFuture] | AnyFuture


def _futures_in(after: After) -> list[AnyFuture]:
    given = list(after) if isinstance(after, Iterable) else [after]
    for each in given:
        if not isinstance(each, concurrent.futures.Future):
            raise TypeError(f"`after` must hold futures, not {type(each).__name__}")
    return given


class Queue:
    """Runs work on other threads. Leaving its `with` block waits for all of that work.

    By default, each task starts once the one before it is over. With `out_of_order`, a task waits only for `after` and
    for the futures among its arguments.
    """

    def __init__(self, out_of_order: bool = False) -> None:
        require_bool("out_of_order", out_of_order)
        self.out_of_order = out_of_order
        self._order, self._last = Order(), NO_TICKET
        self._pending: set[AnyFuture] = set()

    def submit(self, fn: Callable[..., Any], /, *args: Any, after: After = (), **kwargs: Any) -> Future:
        """Call `fn` later, under the caller's context variables, PyTorch modes and device streams as they are now.

        A future among the arguments is replaced by its result.
        """
        if not callable(fn):
            raise TypeError(f"Queue.submit needs a callable, not {type(fn).__name__}")
        return self._submit("task", fn, args, kwargs, after, devices.NO_MARKS)

    def copy(self, source: Any, destination: Any, after: After = ()) -> Future:
        """Copy between ndarrays or tensors of one shape, in any layouts and dtypes. The result is `destination`.

        On a device, the copy comes after what the current stream has been given so far. The future completes when the
        data has arrived.
        """
        for name, value in ("source", source), ("destination", destination):
            if not is_array(value) and not isinstance(value, concurrent.futures.Future):
                raise TypeError(
                    f"the {name} of a copy must be an ndarray, a tensor or a future, not {type(value).__name__}"
                )
        marks = devices.mark_devices(devices.devices_of((source, destination)))
        if not (is_array(source) and is_array(destination)):  # A future's device is not known yet.
            marked = {mark.stream for mark in marks}
            marks |= {mark for mark in devices.mark_current_streams() if mark.stream not in marked}
        return self._submit("copy", copy_into, (source, destination), {}, after, marks)

    def _submit(
        self, category: str, fn: Any, args: tuple[Any, ...], kwargs: dict[str, Any], after: After, marks: devices.Marks
    ) -> Future:
        future = Future(None if self.out_of_order else self._order)
        needs = _futures_in(after)
        needs += [value for value in (*args, *kwargs.values()) if isinstance(value, concurrent.futures.Future)]
        future.add_done_callback(self._pending.discard)
        try:
            with dispatcher.lock:
                self._pending.add(future)
                dispatcher.submit(Task(future, category, fn, args, kwargs, needs, self._last, marks))
                self._last = NO_TICKET if self.out_of_order else future._ticket
            dispatcher.staff()
        except BaseException:
            self._pending.discard(future)
            future.cancel()
            raise
        future.returned = time.perf_counter()
        return future

    def finish(self) -> None:
        """Wait for all work, including work that it submits. Exceptions stay in their futures and are not raised."""
        while pending := [future for future in self._pending.copy() if not future.done()]:
            concurrent.futures.wait(pending)

    def cancel(self) -> None:
        """Cancel all work that has not started."""
        for future in sorted(self._pending.copy(), key=lambda each: -getattr(each, "_ticket", 0)):
            future.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None) -> None:
        """Wait for all work. After Ctrl-C or `sys.exit`, cancel it instead."""
        try:
            if kind is None or issubclass(kind, Exception):
                self.finish()
        finally:
            self.cancel()
