"""Renders a verdict as a SARIF 2.1.0 log. Only failures are results, since code scanning raises an alert for each."""

import json
import os
import re
import urllib.parse
from typing import Any

from .. import __version__
from .files import encoded
from .findings import Finding, Span
from .repository import in_repository, repository_folder
from .verdict import Verdict

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT = "%SRCROOT%"


def _message(text: str) -> dict[str, str]:
    """Escapes a message. SARIF reads `{0}` as a placeholder, and `[a](b)` as a link."""
    text = encoded(text).decode().replace("{", "{{").replace("}", "}}")
    return {"text": re.sub(r"[\[\]\\]", r"\\\g<0>", text) if "](" in text else text}


def _uri(path: str) -> str:
    quoted = urllib.parse.quote(path, errors="surrogateescape")
    return f"file://{quoted}" if os.path.isabs(path) else quoted


def _location(span: Span) -> dict[str, Any]:
    path = in_repository(span.filename)
    artifact = {"uri": _uri(path), "uriBaseId": _ROOT} if path else {"uri": _uri(os.path.abspath(span.filename))}
    columns = {"startColumn": span.columns[0], "endColumn": span.columns[1]} if span.columns else {}
    return {"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": span.lineno, **columns}}}


def _rule(finding: Finding) -> dict[str, Any]:
    return {
        "id": finding.code,
        "shortDescription": _message(finding.title),
        "fullDescription": _message(f"{finding.title}. {finding.hint}"),
        "help": _message(finding.hint),
        "defaultConfiguration": {"level": "error"},
        "properties": {"tags": ["performance"]},
    }


def render(verdict: Verdict) -> str:
    rules = {finding.code: _rule(finding) for finding in verdict.failures}
    results = [
        {
            "ruleId": finding.code,
            "ruleIndex": list(rules).index(finding.code),
            "level": "error",
            "message": _message(finding.message),
            "locations": [_location(finding.span)],
        }
        for finding in verdict.failures
    ]
    notifications = [{"level": "warning", "message": _message(warning)} for warning in verdict.warnings]
    run = {
        "tool": {"driver": {"name": "suture", "version": __version__, "rules": list(rules.values())}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "originalUriBaseIds": {_ROOT: {"uri": _uri(os.path.join(repository_folder(), ""))}},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)
