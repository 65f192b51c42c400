"""`explain`, `report`, graphs, and backends."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import suture
from tests.support.arrays import vec
from tests.support.compiling import compile_always, line_of, runs


def softmax(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def chatty(x):
    y = x + 1
    print("<b>outside</b>")
    return y * 2


def graph_of(fn, *args, **arguments):
    [region] = suture.explain(suture.compile(fn, **arguments))(*args).regions
    return region.graph


def test_explain_runs_once_afresh_with_breaks_allowed(capsys):
    strict = suture.compile(chatty, fullgraph=True)
    for _ in range(2):
        report = suture.explain(strict)(vec())
        assert ([region.runs for region in report.regions], len(report.breaks)) == ([1, 1], 1)
        assert capsys.readouterr().out == "<b>outside</b>\n"
    assert suture.report().regions == []
    text = str(report)
    assert text.startswith("2 regions, 1 break\n")
    assert f"{__file__}:{line_of(chatty, 2)}" in text
    assert report.breaks[0].hint in text


def test_region_of_a_softmax_is_one_vector_kernel():
    [region] = suture.explain(softmax)(np.ones((64, 256), np.float32)).regions
    assert (region.kernels, region.library_calls, region.cached, region.side_exits) == (1, [], False, 0)
    assert (region.filename, region.lineno) == (__file__, line_of(softmax, 0))
    assert region.compile_seconds > 0
    assert " x float>" in region.llvm_ir()
    assert "ret" in region.assembly()


def test_nodes_have_types_operands_and_positions():
    nodes = graph_of(softmax, np.ones((3, 5), np.float32)).nodes
    [exp] = [node for node in nodes if node.op == "exp"]
    assert (exp.shape, exp.dtype, exp.filename, exp.lineno) == ((3, 5), "float32", __file__, line_of(softmax, 1))
    assert [arg.op for arg in exp.args] == ["sub"]
    assert (nodes[-1].op, nodes[-1].lineno) == ("div", line_of(softmax, 2))


def test_calling_a_graph_evaluates_it_on_any_layout_and_size():
    graph = graph_of(softmax, np.ones((3, 5)), dynamic=True)
    x = np.random.default_rng(0).normal(size=(7, 4)).T[::-1]
    assert_allclose(graph(x)[0], softmax(x))


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ((), TypeError),
        ((vec().astype(int),), TypeError),
        ((np.ones((4, 1)),), TypeError),
        ((vec(3),), ValueError),
        (("text",), TypeError),
    ],
)
def test_a_graph_refuses_what_it_was_not_made_for(arguments, error):
    with pytest.raises(error):
        graph_of(lambda x: x + 1, vec())(*arguments)


def test_a_symbolic_graph_never_reads_out_of_bounds():
    graph = graph_of(lambda x: x[50:60] + 1, vec(100), dynamic=True)
    assert_array_equal(graph(vec(70))[0], vec(70)[50:60] + 1)
    with pytest.raises(ValueError, match="not traced for these sizes"):
        graph(vec(20))


def test_report_is_of_one_function_or_of_all():
    first, second = compile_always(softmax), compile_always(chatty)
    first(vec()), second(vec()), second(vec())
    assert (runs(first), runs(second), runs()) == ([1], [2, 2], [1, 2, 2])
    assert suture.report(second).settings["back_off"] is False


def test_records_outlive_their_function_and_hold_no_user_object():
    weight = vec()
    f = suture.compile(lambda x, w=weight: x * w)
    f(vec())
    reference = weakref.ref(weight)
    del f, weight
    gc.collect()
    assert (reference(), runs()) == (None, [1])


def test_reference_backend_makes_no_machine_code():
    f = suture.compile(softmax, backend="reference", fullgraph=True)
    assert_allclose(f(vec()), softmax(vec()))
    assert [(region.runs, region.kernels) for region in suture.report(f).regions] == [(1, 0)]


def test_custom_backend_is_called_once_for_each_region():
    graphs, calls = [], []

    def backend(graph, example_inputs):
        graphs.append(graph)
        graph(*example_inputs)  # This must not change the user's arrays.
        return lambda *inputs: calls.append(1) or graph(*inputs)

    def update(x, k, n):
        x += 1
        return (x[:n] * k).sum(), x.T

    f = compile_always(update, backend=backend, fullgraph=True, dynamic=True)
    for size, k, n in ((6, 0.5, 3), (9, 2.0, 4)):
        x, twin = vec(size), vec(size)
        total, view = f(x, k, n)
        assert (type(total), total) == (np.float64, update(twin, k, n)[0])
        assert_array_equal(x, twin)
        assert view.base is x
    assert (len(graphs), len(calls)) == (1, 2)


def test_custom_backend_decides_the_result():
    f = suture.compile(lambda x: x + 1, backend=lambda graph, inputs: lambda x: x * 100)
    assert_array_equal(f(vec()), vec() * 100)


@pytest.mark.parametrize(
    ("backend", "message"),
    [
        (lambda graph, inputs: 1 / 0, "raised ZeroDivisionError"),
        (lambda graph, inputs: None, "must return a callable"),
        (lambda graph, inputs: lambda x: (x, x), "gave 2 results, not 1"),
    ],
)
def test_a_faulty_backend_is_named(backend, message):
    with pytest.raises(suture.CompileError, match=message):
        suture.compile(lambda x: x + 1, backend=backend)(vec())


def test_explain_allows_breaks_in_a_strict_callee():
    strict = suture.compile(chatty, fullgraph=True)
    assert [item.function for item in suture.explain(lambda x: strict(x * 2))(vec()).breaks] == ["chatty"]


def test_explain_says_that_a_generator_has_not_run():
    def stream(x):
        yield chatty(x)

    assert "has not run" in suture.explain(stream)(vec()).fallbacks[0].reason


def test_explain_keeps_the_limits_of_fullgraph():
    def f(x):
        for step in [1] * 2500:
            x = x * 2 + step
        return x

    assert [item.code for item in suture.explain(suture.compile(f, backend="reference"))(np.zeros(2, int)).breaks] == [
        "B010"
    ]
    assert suture.explain(suture.compile(f, backend="reference", fullgraph=True))(np.zeros(2, int)).breaks == []
