"""Collects the records of a whole run, across calls of `suture.reset()`."""

from .._compile import BEFORE_RESET, JOURNAL
from ..reports import Report, report_of
from .journal import Entries

_MOST_RECORDS = 10_000  # The journal has the same limit.


class Recording:
    """Collects records from the last `reset()` before it was made, until `finish()`."""

    def __init__(self) -> None:
        self._entries = Entries([], [], [], [])
        BEFORE_RESET.append(self._collect)

    def finish(self) -> Report:
        BEFORE_RESET.remove(self._collect)
        self._collect()
        return report_of(self._entries, None)

    def _collect(self) -> None:
        old, new = self._entries, Entries.of(JOURNAL)
        # Breaks and fallbacks are not limited, since `suture check` needs them all.
        self._entries = Entries(
            (old.regions + new.regions)[-_MOST_RECORDS:],
            old.breaks + new.breaks,
            (old.recompiles + new.recompiles)[-_MOST_RECORDS:],
            old.fallbacks + new.fallbacks,
        )
