"""Holds a stage back while a later stage uses an object that it may write again, such as a buffer that it reuses.

Unlike copying, such a *loan* preserves the object's identity, and lets a later stage's changes reach the object.
"""

import threading


class Loans:
    """Tracks the frames in flight that hold a shared object, each with the first stage that must wait for it."""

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
        """Waits until everything that this stage has lent is back. Returns False if the stream has been closed."""
        if self._lenders:
            with self._changed:
                self._changed.wait_for(lambda: self._is_closed or stage not in self._lenders.values())
        return not self._is_closed

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
