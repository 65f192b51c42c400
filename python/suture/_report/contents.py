"""Defines the fields of a report, apart from `Report`, so that the renderers and `Report` do not import each other."""

import dataclasses
from typing import Any

from .._records import Break, Fallback, Outcome, Recompile, Region, Transition
from .source import Sources


# Only `Report` has instances, so no methods are generated here, which would slow the import.
@dataclasses.dataclass(frozen=True, init=False, repr=False, eq=False)
class ReportContents:
    """What a renderer reads from a `Report`, whose docstring describes these fields."""

    regions: list[Region]
    breaks: list[Break]
    recompiles: list[Recompile]
    fallbacks: list[Fallback]
    settings: dict[str, Any]
    flow: list[Transition] = dataclasses.field(default_factory=list)
    outcome: Outcome | None = None
    _sources: Sources = dataclasses.field(default_factory=Sources, compare=False)
