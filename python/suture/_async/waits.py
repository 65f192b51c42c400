"""Tells the dispatcher when `concurrent.futures.wait` or `as_completed` blocks on our futures.

Those functions call no method of a future. They add a waiter to each future's `_waiters`, and then wait for that
waiter's `event`. So `_waiters` is a list that replaces the event with one of ours.
"""

import heapq
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

Attend = Callable[["Wait"], AbstractContextManager[None]]


class Wait(threading.Event):
    """The event of a wait for several futures. It blocks inside the context manager `attend`."""

    def __init__(self, attend: Attend) -> None:
        super().__init__()
        self.tickets: list[int] = []  # This is a heap, with the oldest ticket first.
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
        # Nothing can have set the old event yet, since the caller holds the locks of all its futures.
        if not isinstance(waiter.event, Wait):
            waiter.event = Wait(self._attend)
        heapq.heappush(waiter.event.tickets, self._ticket)
        super().append(waiter)
