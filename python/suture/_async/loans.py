"""Holds a stage back while a later one uses an object that it may write again, such as a buffer that it reuses.

Unlike a copy, that leaves the object's identity alone, and lets a later stage's changes reach it.
"""

import threading


class Loans:
    """The frames on their way that hold something shared, each with the first stage that must wait for it."""

    def __init__(self) -> None:
        self._lenders: dict[int, int] = {}
        self._changed = threading.Condition()
        self._is_closed = False

    def lend(self, frame: int, stage: int) -> None:
        with self._changed:
            self._lenders.setdefault(frame, stage)

    def give_back(self, frame: int) -> None:
        if frame in self._lenders:
            with self._changed:
                del self._lenders[frame]
                self._changed.notify_all()

    def await_return(self, stage: int) -> bool:
        """Waits until nothing that this stage has lent is still out. False if the stream is closed meanwhile."""
        if self._lenders:
            with self._changed:
                self._changed.wait_for(lambda: self._is_closed or stage not in self._lenders.values())
        return not self._is_closed

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
