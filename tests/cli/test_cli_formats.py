"""The formats of `suture check` that machines read."""

import dataclasses
import json
import os
import re
import urllib.parse

import attr
import pytest
import sarif_om

from suture._cli import baseline, github, sarif
from suture._cli.verdict import judge
from tests.support.command_line import survey

FILENAME = "src/a,b: 100% é#.py"
AWKWARD = "50%0A\r\n::error::{0} [text](target) \\ \udcff"

# Microsoft generates these classes from the schema of SARIF 2.1.0, but they do not name the types of their fields.
SARIF_TYPES = {
    "runs": sarif_om.Run,
    "tool": sarif_om.Tool,
    "driver": sarif_om.ToolComponent,
    "rules": sarif_om.ReportingDescriptor,
    "defaultConfiguration": sarif_om.ReportingConfiguration,
    "properties": sarif_om.PropertyBag,
    "invocations": sarif_om.Invocation,
    "toolExecutionNotifications": sarif_om.Notification,
    "results": sarif_om.Result,
    "message": sarif_om.Message,
    "locations": sarif_om.Location,
    "physicalLocation": sarif_om.PhysicalLocation,
    "artifactLocation": sarif_om.ArtifactLocation,
    "region": sarif_om.Region,
} | dict.fromkeys(("shortDescription", "fullDescription", "help"), sarif_om.MultiformatMessageString)


def build(cls, fields):
    """Raises for a field that the schema lacks, or for a missing one that it requires."""
    names = {field.metadata["schema_property_name"]: field.name for field in attr.fields(cls)}

    def convert(name, value):
        if name not in SARIF_TYPES:
            return value
        return [convert(name, item) for item in value] if isinstance(value, list) else build(SARIF_TYPES[name], value)

    return cls(**{names[name]: convert(name, value) for name, value in fields.items()})


def only_run(verdict):
    log = build(sarif_om.SarifLog, json.loads(sarif.render(verdict).encode("ascii")))
    assert log.version == "2.1.0"
    (run,) = log.runs
    assert all(run.tool.driver.rules[result.rule_index].id == result.rule_id for result in run.results)
    return run


@pytest.fixture
def verdict(tmp_path, monkeypatch):
    """Of a check that ran in a subfolder of a checkout."""
    (tmp_path / ".git").mkdir()
    source = """
        @suture.compile
        def f(x):
            ñandú = (x + 1).tolist()
            print(
                ñandú)

        f(np.ones(1))
    """
    found = survey(tmp_path / FILENAME, source)
    monkeypatch.chdir(tmp_path / "src")
    stale = baseline.Entry("old.py", "g", "B003", AWKWARD)
    verdict = judge(found, {stale.key: stale}, "main.py")
    first, second = verdict.failures
    return dataclasses.replace(verdict, failures=[first, dataclasses.replace(second, reason=AWKWARD)])


def test_github_annotations(verdict):
    *commands, summary = re.split("[\r\n]", github.render(verdict))
    parsed = []
    for command in commands:
        level, properties, message = re.fullmatch("::([a-z]+) ([^:]*)::(.*)", command).groups()
        pairs = (pair.split("=", 1) for pair in properties.split(","))
        parsed.append(
            (level, {name: urllib.parse.unquote(value) for name, value in pairs}, urllib.parse.unquote(message))
        )
    first, second, stale = parsed

    assert first[0] == "error" and first[1].pop("title").startswith(verdict.failures[0].code)
    assert first[1] == {"file": FILENAME, "line": "4", "col": "13", "endColumn": "29"}
    assert second[2] == f"{AWKWARD}\nhint: {verdict.failures[1].hint}"
    assert stale[0] == "warning" and stale[2].endswith(AWKWARD)
    assert summary == "suture check failed: 1 region, 2 findings"


def test_sarif(verdict, tmp_path):
    run = only_run(verdict)
    first, second = run.results
    place = first.locations[0].physical_location
    assert place.artifact_location.uri == "src/a%2Cb%3A%20100%25%20%C3%A9%23.py"
    assert run.original_uri_base_ids[place.artifact_location.uri_base_id] == {"uri": tmp_path.as_uri() + "/"}
    assert (run.column_kind, place.region.start_line) == ("unicodeCodePoints", 4)
    assert (place.region.start_column, place.region.end_column) == (13, 29)
    assert second.message.text.startswith("50%0A\r\n::error::{{0}} \\[text\\](target) \\\\ \\\\udcff\nhint: ")
    assert "stale" in run.invocations[0].tool_execution_notifications[0].message.text
    assert all(rule.short_description.text and rule.help.text for rule in run.tool.driver.rules)


def test_sarif_outside_the_checkout(verdict, tmp_path_factory):
    os.chdir(tmp_path_factory.mktemp("elsewhere"))
    artifact = only_run(verdict).results[0].locations[0].physical_location.artifact_location
    assert (artifact.uri[:8], artifact.uri_base_id) == ("file:///", None)


@pytest.mark.parametrize(
    ("source", "rules"), [("suture.compile(lambda x: x + 1)(np.ones(1))", []), ("pass", ["nothing-compiled"])]
)
def test_sarif_without_breaks(tmp_path, source, rules):
    run = only_run(judge(survey(tmp_path / "main.py", source), {}, "main.py"))
    assert [result.rule_id for result in run.results if result.locations] == rules
