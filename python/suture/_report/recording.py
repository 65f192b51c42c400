"""Collects the records of a whole run, across calls of `suture.reset()`."""

from typing import Any

from .._compile import BEFORE_RESET, JOURNAL
from ..reports import Report, report_of

_MOST_RECORDS = 10_000  # The journal has the same limit.
_BOUNDED_KINDS = ("regions", "recompiles")  # Breaks and fallbacks are not limited, since `suture check` needs them all.


class Recording:
    """Collects records from the last `reset()` before it was made, until `finish()`."""

    def __init__(self) -> None:
        self._records: Any = {}
        BEFORE_RESET.append(self._collect)

    def finish(self) -> Report:
        BEFORE_RESET.remove(self._collect)
        self._collect()
        return report_of(self._records, None)

    def _collect(self) -> None:
        for kind, entries in JOURNAL.records(None).items():
            self._records.setdefault(kind, []).extend(entries)
        for kind in _BOUNDED_KINDS:
            del self._records[kind][:-_MOST_RECORDS]
