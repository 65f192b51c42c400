"""Turns the native journal's entries into records. Reports and exceptions both come through here."""

import collections
import dataclasses
from collections.abc import Iterable
from typing import Any

from .. import _core, codes
from .._records import Break, Fallback, Location, Recompile, Region, Stage, Transition
from ..errors import GraphBreakError, RecompileLimitError
from ..graph import Graph
from .source import Sources


class Reader:
    def __init__(self) -> None:
        self.sources = Sources()

    def location(self, at: "_core._Location") -> Location:
        source = self.sources.line(at["filename"], at["lineno"], at["code"])
        return Location(
            at["filename"], at["lineno"], at["column"], at["function"], at["end_lineno"], at["end_column"], source
        )

    def _place(self, at: "_core._Location") -> dict[str, Any]:
        found = self.location(at)
        return {name: getattr(found, name) for name in ("filename", "lineno", "function", "source")}

    def region(self, entry: "_core._Region") -> Region:
        fields: dict[str, Any] = {**entry, "graph": Graph(entry["graph"])}
        fields["exited_at"] = [self.location(at) for at in entry["exited_at"]]
        del fields["stage"], fields["location"]
        return Region(**fields, **self._place(entry["location"]))

    def graph_break(self, cause: "_core._Cause") -> Break:
        stack = [self.location(at) for at in cause["stack"]]
        return Break(
            code=cause["code"],
            reason=cause["reason"],
            hint=codes.lookup(cause["code"]).hint,
            stack=stack,
            count=cause["count"],
            origin=self.location(cause["origin"]) if cause["origin"] else None,
            **stack[-1]._asdict(),
        )

    def breaks(self, entries: Iterable["_core._Break"]) -> tuple[list[Break], dict[int, Stage]]:
        """One for each site, though several compiled functions may share it; and where each stage's id leads."""
        found: list[Break] = []
        positions: dict[tuple[str, Location], int] = {}
        stages = {}
        for entry in entries:
            item = self.graph_break(entry["cause"])
            position = positions.setdefault((item.code, item.stack[-1]), len(found))
            stages[entry["stage"]["id"]] = Stage("break", position)
            if position == len(found):
                found.append(item)
            else:
                found[position] = dataclasses.replace(found[position], count=found[position].count + item.count)
        return found, stages

    def recompile(self, remark: "_core._Remark") -> Recompile:
        return Recompile(remark["text"], **self._place(remark["location"]))

    def fallback(self, remark: "_core._Remark") -> Fallback:
        code = remark["code"]
        return Fallback(code, remark["text"], codes.lookup(code).hint, **self._place(remark["location"]))

    def flow(self, records: "_core._Records", break_stages: dict[int, Stage]) -> list[Transition]:
        stages = break_stages | {each["stage"]["id"]: Stage("region", i) for i, each in enumerate(records["regions"])}
        passes = [(each["stage"], each["runs"]) for each in records["regions"]]
        passes += [(each["stage"], 0) for each in records["breaks"]]
        counts: collections.Counter[tuple[Location, Stage, Stage]] = collections.Counter()
        for entry, runs in sorted(passes, key=lambda pair: pair[0]["id"]):
            home, stage = self.location(entry["home"]), stages[entry["id"]]
            for arrival in sorted(entry["arrivals"], key=lambda each: each["source"] or 0):
                # The record of the stage before may have been dropped.
                if before := Stage("call") if arrival["source"] is None else stages.get(arrival["source"]):
                    counts[home, before, stage] += arrival["count"]
            # A call that is one region leaves no trail, which keeps it quick.
            alone = max(0, runs - sum(arrival["count"] for arrival in entry["arrivals"]))
            counts[home, Stage("call"), stage] += alone
            counts[home, stage, Stage("end")] += alone + entry["endings"]
        return [Transition(*ends, count) for ends, count in counts.items() if count]


def graph_break_error(cause: "_core._Cause") -> GraphBreakError:
    return GraphBreakError(Reader().graph_break(cause))


def recompile_limit_error(remark: "_core._Remark") -> RecompileLimitError:
    return RecompileLimitError(Reader().fallback(remark).diagnostic())
