"""A report of a whole run, which `suture.reset()` does not empty."""

from typing import Any

from .._compile import BEFORE_RESET, JOURNAL
from ..reports import Report, report_of

_MOST_RECORDS = 10_000  # As in any report.
_BOUNDED_KINDS = ("regions", "recompiles")  # A gate needs every break and fallback.


class Recording:
    """Covers the time from the last `reset()` before it was made, until `finish()`."""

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
