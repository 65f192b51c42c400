"""A report as text, JSON and HTML."""

import html
import json
import textwrap
from typing import TYPE_CHECKING, Any

from .errors import Location
from .graph import Graph

if TYPE_CHECKING:
    from .reports import Report

JSON_VERSION = 1
_MOST_LINES = 40  # Of one graph or list of guards, in text.


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _where(record: Any) -> str:
    return f"{record.filename}:{record.lineno} in {record.function}"


def summary(report: "Report") -> str:
    counts = [_counted(len(report.regions), "region"), _counted(len(report.breaks), "break")]
    extras = (report.recompiles, "recompile"), (report.fallbacks, "fallback")
    return ", ".join(counts + [_counted(len(records), noun) for records, noun in extras if records])


def _sections(report: "Report") -> list[tuple[str, list[list[str]]]]:
    """A heading for each record, and its blocks of lines."""
    sections = []
    for item in report.breaks:
        callers = [f"called from {caller}" for caller in reversed(item.stack[:-1])]
        sections.append(
            (
                f"Break {item.code} at {_where(item)}, {_counted(item.count, 'time')}",
                [[item.reason, *callers, f"hint: {item.hint}"]],
            )
        )
    sections += [(f"Fallback at {_where(item)}", [[item.reason]]) for item in report.fallbacks]
    sections += [(f"Recompile at {_where(item)}", [[item.guard]]) for item in report.recompiles]
    for number, region in enumerate(report.regions, 1):
        facts = [
            _counted(region.kernels, "kernel"),
            f"compiled in {region.compile_seconds * 1e3:.0f} ms",
            _counted(region.runs, "run"),
        ]
        facts += [_counted(region.side_exits, "side exit")] if region.side_exits else []
        blocks = [str(region.graph).splitlines(), [f"guard: {guard}" for guard in region.guards]]
        sections.append((f"Region {number} at {_where(region)}: {', '.join(facts)}", blocks))
    return sections


def _shortened(lines: list[str]) -> list[str]:
    return (
        lines
        if len(lines) <= _MOST_LINES + 1
        else [*lines[:_MOST_LINES], f"... and {len(lines) - _MOST_LINES} more lines"]
    )


def text(report: "Report") -> str:
    parts = [summary(report)]
    for heading, blocks in _sections(report):
        body = "\n".join(line for block in blocks for line in _shortened(block))
        parts.append(f"{heading}\n{textwrap.indent(body, '  ')}")
    return "\n\n".join(parts)


def _plain(value: Any) -> Any:
    if isinstance(value, Graph):
        index = {node: position for position, node in enumerate(value.nodes)}
        nodes = [
            {
                "op": node.op,
                "args": [index[arg] for arg in node.args],
                "shape": node.shape,
                "dtype": node.dtype.name,
                "filename": node.filename,
                "lineno": node.lineno,
            }
            for node in value.nodes
        ]
        return {"text": str(value), "nodes": nodes}
    if isinstance(value, Location):
        return value._asdict()
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return (
        {name: _plain(field) for name, field in vars(value).items()}
        if hasattr(value, "__dataclass_fields__")
        else value
    )


def to_json(report: "Report") -> str:
    return json.dumps({"version": JSON_VERSION, **_plain(report)}, indent=2)


def to_html(report: "Report") -> str:
    body = [f"<h1>{html.escape(summary(report))}</h1>"]
    for heading, blocks in _sections(report):
        body.append(f"<h2>{html.escape(heading)}</h2>")
        body += ["<pre>" + html.escape("\n".join(block)) + "</pre>" for block in blocks]
    head = '<!DOCTYPE html>\n<html lang="en">\n<meta charset="utf-8">\n<title>suture report</title>'
    return "\n".join([head, *body, "</html>\n"])
