"""Reports for other programs: the flow, JSON and its schema, and Graphviz."""

import dataclasses
import importlib.resources
import json
import shutil
import subprocess
from xml.etree import ElementTree

import jsonschema
import pytest

import suture
from tests.support.arrays import vec
from tests.support.compiling import compile_always, line_of

SCHEMA = json.loads(importlib.resources.files("suture").joinpath("report.schema.json").read_text())
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def chatty(x):
    y = x + 1
    print("outside")
    return y * 2


def looping(x):
    x = x * 2
    for _ in range(5):
        suture.graph_break()
        x = x + 1
    return x


def flow_of(report):
    def name(stage):
        return stage.kind if stage.position is None else f"{stage.kind} {stage.position}"

    return {(name(each.source), name(each.target)): each.count for each in report.flow}


def test_the_flow_counts_each_way_between_regions_and_breaks():
    f = compile_always(chatty)
    f(vec()), f(vec())
    ways = [("call", "region 0"), ("region 0", "break 0"), ("break 0", "region 1"), ("region 1", "end")]
    assert flow_of(suture.report(f)) == dict.fromkeys(ways, 2)
    assert {(each.function.function, each.function.lineno) for each in suture.report(f).flow} == {
        ("chatty", line_of(chatty, 0))
    }


@pytest.mark.parametrize(
    ("fn", "stages"),
    [
        (lambda x: x + 1, ["call", "region 0", "end"]),
        (lambda x: print(x), ["call", "break 0", "end"]),
        (lambda x: (print(x), print(x), x + 1), ["call", "break 0", "break 1", "region 0", "end"]),
        (lambda x: (x + 1).reshape(3), ["call", "region 0", "end"]),
    ],
)
def test_the_flow_leaves_out_what_holds_no_array_work(fn, stages):
    assert flow_of(suture.explain(fn)(vec())) == dict.fromkeys(zip(stages, stages[1:]), 1)  # noqa: RUF007


def test_the_flow_of_a_loop_agrees_with_runs_and_counts():
    report = suture.explain(looping)(vec())
    visits = {f"region {i}": region.runs for i, region in enumerate(report.regions)} | {"break 0": 5}
    assert report.breaks[0].count == 5
    for stage, count in visits.items():
        for side in (0, 1):
            assert sum(times for ends, times in flow_of(report).items() if ends[side] == stage) == count


def test_a_break_that_two_functions_share_is_one_stage():
    compile_always(lambda x: chatty(x))(vec())
    compile_always(lambda x: chatty(x * 3))(vec())
    report = suture.report()
    assert [item.count for item in report.breaks] == [2]
    assert len({each.function for each in report.flow if each.target == ("break", 0)}) == 2


@pytest.mark.parametrize(("size", "backend"), [(4, "llvm"), (200_000, "llvm"), (4, "reference")])
def test_every_run_adds_to_a_regions_time(size, backend):
    f, seconds = compile_always(lambda x: x + 1, backend=backend), [0]
    for calls in (1, 100, 1):
        for _ in range(calls):
            f(vec(size))
        seconds.append(suture.report(f).regions[0].run_seconds)
    assert seconds == sorted(set(seconds))


def everything():
    """A report with every kind of record."""
    f = compile_always(chatty, dynamic=True, options={"recompile_limit": 2})
    with pytest.warns(suture.RecompileLimitWarning):
        for dtype in ("f8", "f4", "i8"):
            f(vec().astype(dtype))
    report = suture.report(f)
    report.breaks[0] = dataclasses.replace(report.breaks[0], origin=suture.Location("a.py", 1, -1, ""))
    assert report.recompiles and report.fallbacks
    return report


def closed(schema):
    """The schema lets later releases add fields, but this one must describe all that it writes."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return inner | {"additionalProperties": False} if "properties" in schema else inner


@pytest.mark.parametrize(
    "make",
    [
        everything,
        suture.report,
        lambda: suture.report(print),
        lambda: suture.explain(looping)(vec()),
        lambda: suture.explain(chatty)(None),
        lambda: suture.explain(print)(1),
        lambda: suture.explain(suture.compile(lambda x: x.fill(2), backend=lambda graph, _: graph))(vec()),
    ],
)
def test_json_follows_its_schema(make):
    jsonschema.validate(json.loads(make().to_json()), closed(SCHEMA))


def test_the_schema_refuses_a_damaged_report():
    document = json.loads(everything().to_json())
    del document["breaks"][0]["stack"][0]["column"]
    with pytest.raises(jsonschema.ValidationError, match="'column' is a required property"):
        jsonschema.validate(document, SCHEMA)


def test_json_has_the_names_and_values_of_the_report():
    report = suture.explain(chatty)(vec())
    document = json.loads(report.to_json())
    [item], region = report.breaks, document["regions"][1]
    assert document["breaks"] == [vars(item) | {"stack": [item.stack[0]._asdict()]}]
    assert document["outcome"] == {"kind": "returned", "type": "ndarray", "message": ""}
    assert (region["lines"], region["runs"]) == ({__file__: [line_of(chatty, 3)]}, 1)
    nodes = region["graph"]["nodes"]
    [result] = [nodes[position] for position in region["graph"]["outputs"]]
    assert (result["op"], [nodes[position]["value"] for position in result["args"]]) == ("mul", [None, "2.0"])


def test_json_is_ascii_and_keeps_any_text():
    name, scope = '"\\\udcff\n程序', {}
    exec(compile("def f(x): print(x + 1)", name, "exec"), scope)
    assert json.loads(suture.explain(scope["f"])(vec()).to_json().encode("ascii"))["breaks"][0]["filename"] == name


def draw(graph):
    """The lines of each box, and the edges between boxes, as Graphviz draws them."""
    result = subprocess.run(["dot", "-Tsvg"], input=graph.to_dot().encode(), capture_output=True, check=True)
    assert result.stderr == b""
    svg = ElementTree.fromstring(result.stdout)
    boxes = {
        box.findtext("{*}title"): [line.text for line in box.iterfind(".//{*}text")]
        for box in svg.iterfind(".//{*}g[@class='node']")
    }
    edges = [edge.findtext("{*}title").split("->") for edge in svg.iterfind(".//{*}g[@class='edge']")]
    return list(boxes.values()), {(boxes[source][0], boxes[target][0]) for source, target in edges}


@needs_graphviz
def test_graphviz_draws_values_effects_and_results():
    def f(x, total):
        total += 1.5
        return (x * x).sum()

    [region] = suture.explain(f)(vec(), vec(3)).regions
    boxes, edges = draw(region.graph)
    assert ["%x = input", "float64[4]"] in boxes
    assert ["%0 = add %total, 1.5", "float64[3]", f"test_reports_data.py:{line_of(f, 1)}"] in boxes
    assert ("%0 = add %total, 1.5", "store %total, %0") in edges
    assert [target for source, target in edges if "sum" in source] == [f"return %{region.graph.outputs[0].name}"]
    assert not any("constant" in lines[0] for lines in boxes)


@needs_graphviz
def test_in_graphviz_users_text_stays_text():
    name, scope = 'a"]; b -> c \\N \\ &lt; <b>程序', {}
    exec(compile("def f(table, key): return table[key] + 1", name, "exec"), scope)
    [region] = suture.explain(suture.compile(scope["f"], dynamic=True))({name: vec()}, name).regions
    boxes, _ = draw(region.graph)
    assert len(boxes) == 3
    assert boxes[0][1] == f"float64[{region.graph.nodes[0].shape[0]}]"
    assert boxes[1][2] == f"{name}:1"
