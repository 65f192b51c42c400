"""Turns the native journal's entries into records. Reports and exceptions both come through here."""

import collections
import dataclasses
from collections.abc import Iterable
from typing import Any, NamedTuple

from .. import _core, codes
from .._records import Break, Fallback, Location, Recompile, Region, Stage, Transition
from .._source import Sources
from ..errors import GraphBreakError, RecompileLimitError
from ..graph import Graph


class Entries(NamedTuple):
    """Copies of what a journal holds."""

    regions: list[_core.RegionRecord]
    breaks: list[_core.BreakRecord]
    recompiles: list[_core.Remark]
    fallbacks: list[_core.Remark]

    @classmethod
    def of(cls, journal: _core.Journal, function_ids: list[int] | None = None) -> "Entries":
        return cls(*journal.records(function_ids))


class Reader:
    """Makes records, and reads each file of source only once for all of them."""

    def __init__(self) -> None:
        self.sources = Sources()

    def location(self, at: _core.Location) -> Location:
        source = self.sources.line(at.filename, at.lineno, at.code)
        return Location(at.filename, at.lineno, at.column, at.function, at.end_lineno, at.end_column, source)

    def _place(self, at: _core.Location) -> dict[str, Any]:
        found = self.location(at)
        return {name: getattr(found, name) for name in ("filename", "lineno", "function", "source")}

    def region(self, entry: _core.RegionRecord) -> Region:
        fields = self._place(entry.location)
        fields |= {"graph": Graph(entry.graph), "exited_at": [self.location(at) for at in entry.exited_at]}
        # The other fields have the same names and values in the journal.
        rest = {
            field.name: getattr(entry, field.name) for field in dataclasses.fields(Region) if field.name not in fields
        }
        return Region(**fields, **rest)

    def graph_break(self, cause: _core.Cause, count: int) -> Break:
        stack = [self.location(at) for at in cause.stack]
        return Break(
            code=cause.code,
            reason=cause.reason,
            hint=codes.lookup(cause.code).hint,
            stack=stack,
            count=count,
            origin=self.location(cause.origin) if cause.origin else None,
            **stack[-1]._asdict(),
        )

    def breaks(self, entries: Iterable[_core.BreakRecord]) -> tuple[list[Break], dict[int, Stage]]:
        """Returns one break for each place, which several compiled functions may share, and each event's stage."""
        found: list[Break] = []
        positions: dict[tuple[str, Location], int] = {}
        stages = {}
        for entry in entries:
            item = self.graph_break(entry.cause, entry.count)
            position = positions.setdefault((item.code, item.stack[-1]), len(found))
            stages[entry.event.id] = Stage("break", position)
            if position == len(found):
                found.append(item)
            else:
                found[position] = dataclasses.replace(found[position], count=found[position].count + item.count)
        return found, stages

    def recompile(self, remark: _core.Remark) -> Recompile:
        return Recompile(remark.text, **self._place(remark.location))

    def fallback(self, remark: _core.Remark) -> Fallback:
        return Fallback(remark.code, remark.text, codes.lookup(remark.code).hint, **self._place(remark.location))

    def flow(self, entries: Entries, break_stages: dict[int, Stage]) -> list[Transition]:
        """Counts how often calls have gone from each region or break to each other one."""
        stages = break_stages | {each.event.id: Stage("region", i) for i, each in enumerate(entries.regions)}
        stages[_core.CallEvent.CALL] = Stage("call")
        passes = [(each.event, each.runs) for each in entries.regions] + [(each.event, 0) for each in entries.breaks]
        counts: collections.Counter[tuple[Location, Stage, Stage]] = collections.Counter()
        for event, runs in sorted(passes, key=lambda pair: pair[0].id):
            home, stage, arrivals = self.location(event.home), stages[event.id], event.arrivals
            for source, count in arrivals.items():
                # The record of the event before may have been dropped.
                if before := stages.get(source):
                    counts[home, before, stage] += count
            # A call that is one region keeps no history, so that it stays quick.
            alone = max(0, runs - sum(arrivals.values()))
            counts[home, Stage("call"), stage] += alone
            counts[home, stage, Stage("end")] += alone + event.endings
        return [Transition(*ends, count) for ends, count in counts.items() if count]


def graph_break_error(cause: _core.Cause, count: int) -> GraphBreakError:
    return GraphBreakError(Reader().graph_break(cause, count))


def recompile_limit_error(remark: _core.Remark) -> RecompileLimitError:
    return RecompileLimitError(Reader().fallback(remark).diagnostic())
