"""Defines futures, and the one dispatcher that runs the tasks of all queues in the process.

The native scheduler knows each task only by a number, its *ticket*. It limits how many tasks run at once, except for
those that have been *urged* because a thread is waiting for them.
"""

import collections
import concurrent.futures
import contextlib
import dataclasses
import functools
import heapq
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import _core
from . import devices, workers
from .waits import Wait, Waiters

MOST_RUNNING = 64
NO_TICKET = -1
AnyFuture = concurrent.futures.Future[Any]
_tickets = itertools.count()


@dataclasses.dataclass(eq=False)
class Order:
    """What all futures of one in-order queue share."""

    marks: devices.Marks = devices.NO_MARKS  # These are the marks of the last task that ran.


class Future(concurrent.futures.Future[Any]):
    """The result of work on a `Queue`.

    `submitted`, `returned`, `started` and `completed` are times from `time.perf_counter`, and are None until they
    happen. Work that is cancelled, or whose dependency fails, completes without having started.
    """

    def __init__(self, order: Order | None = None) -> None:
        super().__init__()
        self.submitted: float | None = time.perf_counter()
        self.returned: float | None = None
        self.started: float | None = None
        self.completed: float | None = None
        self._ticket = next(_tickets)
        self._order = order
        self._marks = devices.NO_MARKS  # The work may still be under way on devices, up to these marks.
        self._dependents: list[int] = []
        self._waiters = Waiters(self._ticket, dispatcher.attend)

    def result(self, timeout: float | None = None) -> Any:
        dispatcher.urge(self, timeout)
        try:
            return super().result(timeout)
        finally:
            del self  # Otherwise an exception's traceback would hold the future in a reference cycle.

    def exception(self, timeout: float | None = None) -> BaseException | None:
        dispatcher.urge(self, timeout)
        return super().exception(timeout)

    def cancel(self) -> bool:
        return dispatcher.cancel(self) or self.cancelled()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(np.asarray(self.result()), dtype, copy=copy)


@dataclasses.dataclass
class Task:
    future: Future
    category: str
    fn: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    needs: Sequence[AnyFuture]
    previous: int
    marks: devices.Marks  # A copy must wait for these too, since it does not run on the caller's streams.
    modes: workers.Modes = dataclasses.field(default_factory=workers.Modes)

    def run(self) -> Any:
        def resolved(value: Any) -> Any:
            return value.result() if isinstance(value, concurrent.futures.Future) else value

        args, kwargs = map(resolved, self.args), {name: resolved(value) for name, value in self.kwargs.items()}
        self.future.started, start = time.perf_counter(), time.monotonic()
        try:
            return self.modes.run(self._copy if self.category == "copy" else self._call, *args, **kwargs)
        finally:
            if _core.is_recording():
                _core.record(self.category, "copy" if self.category == "copy" else workers.name_of(self.fn), start)

    def _earlier_marks(self) -> devices.Marks:
        """Returns the marks of the tasks that this one comes after."""
        marks = self.future._order.marks if self.future._order else devices.NO_MARKS
        for value in *self.args, *self.kwargs.values():
            if isinstance(value, concurrent.futures.Future) and not isinstance(value, Future):
                marks |= devices.mark_default_streams()  # Another executor does not say where it made its result.
        return marks.union(*(need._marks for need in self.needs if isinstance(need, Future)))

    def _leave(self, marks: devices.Marks) -> None:
        self.future._marks = marks
        if self.future._order:
            self.future._order.marks = marks

    def _call(self, /, *args: Any, **kwargs: Any) -> Any:
        devices.follow(self._earlier_marks())
        try:
            return self.fn(*args, **kwargs)
        finally:
            self._leave(devices.mark_current_streams())

    def _copy(self, *arrays: Any) -> Any:
        earlier, used = self._earlier_marks(), devices.devices_of(arrays)
        try:
            with devices.apart(used, earlier | self.marks):
                return self.fn(*arrays)
        finally:
            # What comes after the copy also comes after the earlier work on other devices, which it did not wait for.
            self._leave(devices.unfinished(frozenset(mark for mark in earlier if mark.stream.device not in used)))


def _has_failed(future: AnyFuture) -> bool:
    try:
        return future.exception() is not None
    except concurrent.futures.CancelledError:
        return True


def _end_unstarted(future: Future, cause: AnyFuture | None) -> None:
    """Ends a future with the exception of `cause`, or as cancelled if there is no cause or that was cancelled."""
    future.completed = time.perf_counter()
    if cause is None or cause.cancelled():
        concurrent.futures.Future.cancel(future)
        future.set_running_or_notify_cancel()
    else:
        future.set_exception(cause.exception())


class Dispatcher:
    """Runs tasks on worker threads. Only the thread that removes a task from `_waiting` may complete its future."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._scheduler = _core.Scheduler(MOST_RUNNING)
        self._waiting: dict[int, Task] = {}
        self._running: dict[int, Future] = {}  # The keys are thread ids.
        self._waits: set[Wait] = set()
        self._urged: set[int] = set()  # These tickets were urged for `_waits`, and are not yet done.
        self._is_stopped = False
        workers.ACTIVITIES.add(self)

    def submit(self, task: Task) -> None:
        if self._is_stopped:
            raise RuntimeError("cannot submit work while Python is shutting down")
        ticket = task.future._ticket
        task.future.add_done_callback(self._release)
        needs = [self._ticket_of(need, ticket) for need in task.needs]
        self._waiting[ticket] = task
        self._scheduler.add(ticket, needs, task.previous)
        for need in task.needs:
            if need.done():
                self._pass_on_failure(need, [ticket])

    def _ticket_of(self, need: AnyFuture, dependent: int) -> int:
        if isinstance(need, Future):
            if not need.done():
                need._dependents.append(dependent)
            return need._ticket
        self._scheduler.add_event(ticket := next(_tickets))
        need.add_done_callback(functools.partial(self._finish_event, ticket, dependent))
        return ticket

    def _finish_event(self, ticket: int, dependent: int, need: AnyFuture) -> None:
        self._scheduler.finish(ticket)
        self._pass_on_failure(need, [dependent])
        self.staff()

    def _pass_on_failure(self, need: AnyFuture, dependents: list[int]) -> None:
        """If `need` has failed, ends the tasks that depend on it now, rather than in their turn.

        It uses a worklist, since a chain of tasks may be too long for recursion.
        """
        doomed = collections.deque(dependents if dependents and _has_failed(need) else ())
        while doomed:
            if task := self._waiting.pop(doomed.popleft(), None):
                _end_unstarted(task.future, need)
                doomed += task.future._dependents

    def _release(self, future: Any) -> None:
        """Runs when a future is done, before the user's callbacks, which may wait for work that this unblocks."""
        if future.started is None:
            self._waiting.pop(future._ticket, None)
            self._scheduler.cancel(future._ticket)
        with self.lock:
            if is_urged := future._ticket in self._urged:
                self._urged.remove(future._ticket)
                for wait in list(self._waits):
                    self._urge_next(wait)
        if is_urged or future.started is None:
            self._staff_if_possible()

    def _staff_if_possible(self) -> None:
        if not self._is_stopped:
            with contextlib.suppress(RuntimeError):  # If no thread can be started, the work waits for an existing one.
                self.staff()

    def staff(self) -> None:
        """Starts the workers that the scheduler asks for. Call it after anything that may have made a task ready."""
        missing = self._scheduler.claim_workers()
        try:
            while missing:
                workers.start("suture-queue", self._serve)
                missing -= 1
        finally:
            self._scheduler.forget_workers(missing)

    def urge(self, future: Future, timeout: float | None) -> None:
        if not future.done() and timeout != 0:
            self._refuse_deadlock([future._ticket])
            self._scheduler.urge(future._ticket)
            self.staff()

    @contextlib.contextmanager
    def attend(self, wait: Wait) -> Iterator[None]:
        if not wait.has_blocked:
            self._refuse_deadlock(wait.tickets)
        try:
            with self.lock:
                self._waits.add(wait)
                self._urge_next(wait)
            if not self._is_stopped:
                self.staff()
            yield
        finally:
            self._waits.discard(wait)

    def _urge_next(self, wait: Wait) -> None:
        """Urges the wait's oldest task. Urging all would start a thread for each at the end of a `with` block."""
        while wait.tickets and (ticket := wait.tickets[0]) not in self._urged:
            if ticket in self._waiting:
                self._urged.add(ticket)
                self._scheduler.urge(ticket)
            else:
                heapq.heappop(wait.tickets)

    def cancel(self, future: Future) -> bool:
        if self._waiting.pop(future._ticket, None) is None:
            return False
        _end_unstarted(future, None)
        self._pass_on_failure(future, future._dependents)
        return True

    def _refuse_deadlock(self, tickets: Iterable[int]) -> None:
        own = self._running.get(threading.get_ident())
        if own and self._is_held_up_by(own, tickets):
            raise RuntimeError(
                "a task or its callback cannot wait for work that it holds up, such as the rest of its own queue"
            )

    def _is_held_up_by(self, own: Future, tickets: Iterable[int]) -> bool:
        """Returns whether any of the tickets waits for `own`, which blocks others until its callbacks have returned."""
        pending, seen = [ticket for ticket in tickets if ticket != own._ticket or not own.done()], set()
        while pending:
            if (ticket := pending.pop()) == own._ticket:
                return True
            if ticket in seen or (task := self._waiting.get(ticket)) is None:
                continue
            if own._order is not None and task.future._order is own._order:
                return True
            seen.add(ticket)
            pending += [task.previous, *(need._ticket for need in task.needs if isinstance(need, Future))]
        return False

    def _serve(self) -> None:
        while (ticket := self._scheduler.take()) is not None:
            try:
                self._staff_if_possible()
                self._execute(ticket)
            finally:
                self._running.pop(threading.get_ident(), None)
                self._scheduler.finish(ticket)

    def _execute(self, ticket: int) -> None:
        if (task := self._waiting.pop(ticket, None)) is None:
            return
        future = self._running[threading.get_ident()] = task.future
        if failed := next(filter(_has_failed, task.needs), None):
            _end_unstarted(future, failed)
        else:
            future.set_running_or_notify_cancel()
            try:
                settle = functools.partial(future.set_result, task.run())
            except BaseException as error:
                settle = functools.partial(future.set_exception, error)
            del task  # The task's arguments are freed before anyone sees the result.
            future.completed = time.perf_counter()
            settle()
        self._pass_on_failure(future, future._dependents)

    def stop(self) -> None:
        self._is_stopped = True
        for task in list(self._waiting.values()):
            self.cancel(task.future)

    def await_idle(self, deadline: float) -> None:
        concurrent.futures.wait(list(self._running.values()), max(deadline - time.monotonic(), 0))

    def restart_in_child(self) -> None:
        """Resets the dispatcher after a fork. The workers are gone, and any lock that they held stays locked."""
        orphans = [task.future for task in self._waiting.values()]
        orphans += [future for thread, future in self._running.items() if thread != threading.get_ident()]
        Dispatcher.__init__(self)
        for future in orphans:
            future._condition = threading.Condition()
            if not future.done():
                future.completed = time.perf_counter()
                future.set_exception(RuntimeError("this work was submitted before a fork, and runs only in the parent"))


dispatcher = Dispatcher()
os.register_at_fork(after_in_child=dispatcher.restart_in_child)
