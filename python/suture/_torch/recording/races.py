"""Warns of a read of host memory that a non-blocking copy may not have filled yet."""

from ... import codes
from ..._core import tracer
from .operands import LateCopy, Memory

_CODE = "W001"


class RaceDetector:
    """Follows the copies and waits of one trace. A time is the size of the graph, so each operator has its own."""

    def __init__(self) -> None:
        self._complete_until = -1
        self._events: dict[int, int] = {}  # This gives the time at which the event in each register was recorded.

    def note_copy(self, destination: Memory) -> None:
        destination.late_copy = LateCopy(tracer.graph_size(), tracer.user_line())

    def note_event(self, register: int) -> None:
        self._events[register] = tracer.graph_size()

    def note_wait(self, event: int | None = None) -> None:
        """An event covers only the copies before its record, and so none if the region has not recorded it."""
        until = tracer.graph_size() if event is None else self._events.get(event, -1)
        self._complete_until = max(self._complete_until, until)

    def note_read(self, memory: Memory) -> None:
        if (copy := memory.late_copy) is not None and copy.time > self._complete_until:
            entry = codes.lookup(_CODE)
            tracer.warn(f"{_CODE}: {entry.message.format(read=tracer.user_line(), copy=copy.line)} {entry.hint}")
            memory.late_copy = None
