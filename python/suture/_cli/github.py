"""Renders a verdict as workflow commands, which GitHub Actions shows beside the source."""

from .findings import Finding, Span
from .repository import in_repository
from .verdict import Verdict

_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def _command(level: str, properties: dict[str, object], message: str) -> str:
    listed = ",".join(f"{name}={str(value).translate(_PROPERTY_ESCAPES)}" for name, value in properties.items())
    return f"::{level} {listed}::{message.translate(_MESSAGE_ESCAPES)}"


def _place(span: Span) -> dict[str, object]:
    columns = {"col": span.columns[0], "endColumn": span.columns[1]} if span.columns else {}
    return {"file": in_repository(span.filename) or span.filename, "line": span.lineno, **columns}


def _error(finding: Finding) -> str:
    return _command("error", _place(finding.span) | {"title": f"{finding.code} {finding.title}"}, finding.message)


def render(verdict: Verdict) -> str:
    warnings = [_command("warning", {"title": "suture check"}, warning) for warning in verdict.warnings]
    return "\n".join([*map(_error, verdict.failures), *warnings, verdict.summary])
