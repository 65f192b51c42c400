"""Runs the threads that take one stream of frames through a pipeline."""

import collections
import dataclasses
import functools
import itertools
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import MethodType
from typing import Any

from .. import _core
from .._compiled_module.proxies import wrapper_of
from . import workers
from .arrays import is_array
from .loans import Loans
from .ownership import make_private, memory_of, shared_memory, shared_parts

_END = object()
# These iterators yield frames that already exist. Any other source may read each frame into the same buffer.
_STABLE_SOURCES: set[type] = {type(iter([])), type(iter(())), type(iter(collections.deque()))}


@dataclasses.dataclass
class _Origin:
    """Where the memory of one frame has come from."""

    stable: list[range]  # This memory belongs to one frame alone, though the source holds it too.
    lent: list[range]  # This memory may be a buffer that the source or a stage reuses.


class Stream:
    """The base of `StagedStream` and `CutStream`, which reads the source, holds the frames and yields results."""

    def __init__(self, frames: Iterable[Any], stage_count: int, depth: int) -> None:
        self.stage_queue = _core.StageQueue(stage_count, depth)
        self.stage_count, self._depth = stage_count, depth
        self._source: Iterator[Any] = iter(frames)
        self._has_stable_frames = type(self._source) in _STABLE_SOURCES or is_array(frames)
        self._slots: dict[tuple[int, int], Any] = {}  # The key is the stage, and the frame's number modulo the depth.
        self._errors: dict[int, BaseException] = {}
        self._loans = Loans()
        self._modes = workers.Modes()
        self._threads: list[threading.Thread] = []
        self._in_source: threading.Thread | None = None
        self._is_stopped = False
        self._process = os.getpid()

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child, which must not touch `stage_queue`: a parent's thread may hold its lock."""
        return os.getpid() != self._process

    def _start(self, name: str, work: Callable[[], None]) -> None:
        share = _core.get_num_threads() // self.stage_count

        def run() -> None:
            _core.limit_threads_of_caller(share)
            self._modes.run(work)

        self._threads.append(workers.start(name, run))

    def _start_workers(self) -> None:
        raise NotImplementedError

    def _pull(self) -> Any:
        self._in_source = threading.current_thread()
        try:
            frame = next(self._source, _END)
        finally:
            self._in_source = None
            self.stage_queue.leave_source()
        return _END if self._is_stopped else frame  # The stream may have been closed during the wait.

    def _fail(self, frame: int, error: BaseException | None) -> None:
        """Ends the stream at this frame, with an error, or with None if the source is exhausted."""
        if error is not None:
            self._errors[frame] = error
        self.stage_queue.end_at(frame)

    def _origin_of(self, holder: list[Any]) -> _Origin:
        if self._has_stable_frames:
            return _Origin(shared_memory(holder), [])
        return _Origin([], list(memory_of(holder[0])))

    def _pass_on(self, stage: int, frame: int, holder: list[Any], origin: _Origin, is_result: bool) -> None:
        """Makes a stage's output safe to pass on.

        The consumer may keep its results, so it gets copies of reused buffers. Anything else that is shared is lent.
        """
        shared = shared_memory(holder, origin.stable)
        if shared and is_result:
            make_private(holder, origin.lent)
            shared = shared_memory(holder, origin.stable)
        if shared and is_array(holder[0]):
            origin.lent += shared
        if shared:
            self._loans.lend(frame, stage)
        else:
            self._loans.give_back(frame)

    def _put(self, stage: int, frame: int, holder: list[Any]) -> None:
        self._slots[stage, frame % self._depth] = holder.pop()

    def _take(self, stage: int, frame: int) -> Any:
        return self._slots.pop((stage, frame % self._depth))

    def results(self) -> Iterator[Any]:
        self._process = os.getpid()
        workers.ACTIVITIES.add(self)
        is_interrupted = False
        try:
            self._start_workers()
            self._threads.append(workers.start("suture-sampler", self.stage_queue.sample))
            for frame in itertools.count():
                if self.is_inherited:
                    raise RuntimeError("this stream was started before a fork, and runs only in the parent")
                if not self.stage_queue.await_result():
                    break
                holder = [self._take(self.stage_count - 1, frame)]
                self.stage_queue.consume()
                yield holder.pop()
                self._loans.give_back(frame)
            if frame in self._errors:
                raise self._errors.pop(frame)
        except KeyboardInterrupt:
            is_interrupted = True
            raise
        finally:
            self.stop()
            # Ctrl-C in the consumer's own code looks like any other close, so this wait must have a deadline.
            if not is_interrupted:
                self.await_idle(time.monotonic() + workers.SECONDS_TO_FINISH)

    def stop(self) -> None:
        self._is_stopped = True
        if not self.is_inherited:
            self.stage_queue.end_at(0)
            self._loans.close()

    def await_idle(self, deadline: float) -> None:
        """Joins the threads, except for one that is waiting for the source, which may never answer."""
        for thread in self._threads:
            while thread.is_alive() and thread is not threading.current_thread() and self in workers.ACTIVITIES:
                thread.join(0.05)
                if thread is self._in_source or time.monotonic() > deadline:
                    break
        workers.ACTIVITIES.discard(self)
        self._slots.clear()
        self._errors.clear()
        self._source = iter(())


class StagedStream(Stream):
    """A stream in which each stage is a function with a thread of its own."""

    def __init__(self, frames: Iterable[Any], stages: Sequence[Callable[[Any], Any]], depth: int) -> None:
        super().__init__(frames, len(stages), depth)
        self._stages = stages
        self._origins: dict[int, _Origin] = {}  # The keys are frame numbers.

    def _start_workers(self) -> None:
        for stage in range(self.stage_count):
            self._start(f"suture-stage-{stage}", functools.partial(self._serve, stage))

    def _serve(self, stage: int) -> None:
        for frame in itertools.count():
            if not self._loans.await_return(stage) or not self.stage_queue.enter(stage, frame):
                return
            try:
                self._work(stage, frame)
            except BaseException as error:
                self._fail(frame, error)
            finally:
                self.stage_queue.leave(stage)

    def _work(self, stage: int, frame: int) -> None:
        holder = [self._pull() if stage == 0 else self._take(stage - 1, frame)]
        if holder[0] is _END:
            return self._fail(frame, None)
        start = time.monotonic()
        origin = self._origin_of(holder) if stage == 0 else self._origins.pop(frame)
        holder.append(self._stages[stage](holder.pop()))
        is_last = stage == self.stage_count - 1
        self._pass_on(stage, frame, holder, origin, is_last)
        if not is_last:
            self._origins[frame] = origin
        if _core.is_recording():
            _core.record("stage", f"stage {stage}: {workers.name_of(self._stages[stage])}", start)
        return self._put(stage, frame, holder)


class CutStream(Stream):
    """The kernels of one compiled function are cut into stages, and each thread takes a frame through them all."""

    def __init__(self, frames: Iterable[Any], fn: Any, stage_count: int, depth: int) -> None:
        super().__init__(frames, stage_count, depth)
        self.balancer = _core.StageBalancer(stage_count)
        self._fn: Any = fn.__func__ if type(fn) is MethodType else wrapper_of(fn)
        self._bound: tuple[Any, ...] = (fn.__self__,) if type(fn) is MethodType else ()

    def _start_workers(self) -> None:
        for first in range(self.stage_count):
            self._start(f"suture-lane-{first}", functools.partial(self._serve, first))

    def _serve(self, first: int) -> None:
        for frame in itertools.count(first, self.stage_count):
            if not self.stage_queue.enter(0, frame):
                return
            self._work(frame)

    def _prepare_to_overlap(self, holder: list[Any]) -> bool:
        """Returns whether this call may overlap with others, which requires that it has no side effects.

        If so, the arrays that the source may overwrite meanwhile are replaced by copies.
        """
        if not _core.can_overlap(self._fn, (*self._bound, holder[0])):
            return False
        if not self._has_stable_frames:
            make_private(holder, list(memory_of(holder[0])))
        return self._has_stable_frames or not any(map(is_array, shared_parts(holder)))

    def _work(self, frame: int) -> None:
        in_flight = None
        try:
            holder = [self._pull()]
            if holder[0] is _END:
                return self._fail(frame, None)
            origin = self._origin_of(holder)
            in_flight = _core.FrameInFlight(self.stage_queue, self.balancer, frame)
            if self._prepare_to_overlap(holder):
                holder.append(in_flight.call(self._fn, (*self._bound, holder.pop())))
            else:
                # The frame stays in the first stage meanwhile, so the source is not asked for the next frame.
                in_flight.await_earlier()
                if not self._loans.await_return(0):
                    return None
                holder.append(self._fn(*self._bound, holder.pop()))
            self._pass_on(0, frame, holder, origin, is_result=True)
            if in_flight.enter_last():
                self._put(self.stage_count - 1, frame, holder)
        except BaseException as error:
            self._fail(frame, error)
        finally:
            if in_flight is None:
                self.stage_queue.leave(0)
            else:
                in_flight.leave()
        return None
