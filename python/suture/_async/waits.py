"""Makes `concurrent.futures.wait` and `as_completed` known to the dispatcher.

They call no method of a future. They add a waiter to each one's `_waiters`, and then wait for that waiter's `event`.
"""

import heapq
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

Attend = Callable[["Wait"], AbstractContextManager[None]]


class Wait(threading.Event):
    """For several futures. It blocks inside `attend`."""

    def __init__(self, attend: Attend) -> None:
        super().__init__()
        self.tickets: list[int] = []  # A heap.
        self.has_blocked = False
        self._attend = attend

    def wait(self, timeout: float | None = None) -> bool:
        if timeout == 0 or self.is_set():
            return self.is_set()
        with self._attend(self):
            self.has_blocked = True
            return super().wait(timeout)


class Waiters(list[Any]):
    def __init__(self, ticket: int, attend: Attend) -> None:
        self._ticket, self._attend = ticket, attend

    def append(self, waiter: Any) -> None:
        if not isinstance(waiter.event, Wait):  # Nothing has set it, since the caller has locked all its futures.
            waiter.event = Wait(self._attend)
        heapq.heappush(waiter.event.tickets, self._ticket)
        super().append(waiter)
