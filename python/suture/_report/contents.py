"""Defines the fields of a report, apart from `Report`, so that the renderers and `Report` do not import each other."""

import dataclasses
from typing import Any

from .._records import Break, Fallback, Outcome, Recompile, Region, Transition
from .source import Sources


@dataclasses.dataclass(frozen=True, repr=False)
class ReportContents:
    regions: list[Region]
    breaks: list[Break]
    recompiles: list[Recompile]
    fallbacks: list[Fallback]
    settings: dict[str, Any]
    flow: list[Transition] = dataclasses.field(default_factory=list)
    outcome: Outcome | None = None
    _sources: Sources = dataclasses.field(default_factory=Sources, compare=False)
