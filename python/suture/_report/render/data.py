"""Renders a report as JSON. Keep `report.schema.json` in step, and raise `VERSION` if a field changes or goes."""

import dataclasses
import json
from typing import Any

from ..._records import Location, Region, Stage
from ...graph import Graph
from .contents import ReportContents

VERSION = 1


def _graph(graph: Graph) -> dict[str, Any]:
    positions = {node: position for position, node in enumerate(graph.nodes)}
    nodes = [
        {
            "name": node.name,
            "op": node.op,
            "args": [positions[arg] for arg in node.args],
            "shape": node.shape,
            "dtype": node.dtype.name,
            # The value is a string, since JSON has no NaN and no 64-bit integers.
            "value": None if node.value is None else str(node.value),
            "filename": node.filename,
            "lineno": node.lineno,
        }
        for node in graph.nodes
    ]
    return {"text": str(graph), "nodes": nodes, "outputs": [positions[node] for node in graph.outputs]}


def _plain(value: Any) -> Any:
    if isinstance(value, Graph):
        return _graph(value)
    if isinstance(value, Location | Stage):
        return value._asdict()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    names = [field.name for field in dataclasses.fields(value) if not field.name.startswith("_")]
    return {name: _plain(getattr(value, name)) for name in names + ["lines"] * isinstance(value, Region)}


def to_json(report: ReportContents) -> str:
    return json.dumps({"version": VERSION, **_plain(report)}, indent=2, allow_nan=False)
