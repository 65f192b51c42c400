"""Compiled functions and modules can be copied, and sent to processes that lack their code."""

import copy
import io
import pickle
import subprocess
import sys
import textwrap

import cloudpickle
import numpy as np
import pytest

import suture

CLONES = {
    "deepcopy": copy.deepcopy,
    "pickle": lambda value: pickle.loads(pickle.dumps(value)),
    "cloudpickle": lambda value: pickle.loads(cloudpickle.dumps(value)),
}


@suture.compile
def double(x):
    return x * 2


@pytest.mark.parametrize("clone", CLONES)
def test_an_importable_function_goes_by_name(clone):
    assert CLONES[clone](double) is double


def test_a_function_of_a_script_goes_by_value_with_cloudpickle():
    script = """
        import pickle, sys, cloudpickle, suture
        SCALE = 3

        @suture.compile(fullgraph=True)
        def power(x, n):
            return x * SCALE if n == 0 else power(x, n - 1) * x

        assert pickle.loads(pickle.dumps(power)) is power
        sys.stdout.buffer.write(cloudpickle.dumps(power))
    """
    power = pickle.loads(subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)]))
    assert power(np.arange(3), 2).tolist() == [0, 3, 24]
    report = suture.report(power)
    assert report.settings["fullgraph"] and [region.runs for region in report.regions] == [1]


def test_a_closure_goes_by_value_with_its_options():
    offset = np.arange(3.0)
    shifted = CLONES["cloudpickle"](suture.compile(lambda x: x + offset, options={"recompile_limit": 3}))
    assert shifted(np.ones(3)).tolist() == [1, 2, 3]
    report = suture.report(shifted)
    assert report.settings["recompile_limit"] == 3 and [region.runs for region in report.regions] == [1]


@pytest.mark.parametrize("clone", [*CLONES, "torch.save"])
def test_a_module_is_cloned_with_weights_of_its_own(clone):
    torch = pytest.importorskip("torch")

    def save_and_load(value):
        torch.save(value, file := io.BytesIO())
        return torch.load(io.BytesIO(file.getvalue()), weights_only=False)

    model, x = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Tanh()).requires_grad_(False), torch.rand(2, 4)
    compiled = suture.compile(model, fullgraph=True)
    expected, cloned = compiled(x), CLONES.get(clone, save_and_load)(compiled)
    model[0].weight.zero_()
    assert list(cloned.state_dict()) == list(model.state_dict())
    torch.testing.assert_close(cloned(x), expected)
    assert sum(region.runs for region in suture.report().regions) == 2


def test_a_module_with_a_compiled_forward_is_cloned_whole():
    torch = pytest.importorskip("torch")
    model, x = torch.nn.Linear(4, 3).requires_grad_(False), torch.rand(2, 4)
    model.forward = suture.compile(model.forward, fullgraph=True)
    expected, clones = model(x), [clone(model) for clone in CLONES.values()]
    model.weight.zero_()
    for cloned in clones:
        torch.testing.assert_close(cloned(x), expected)
    assert sum(region.runs for region in suture.report().regions) == 4


def test_a_report_pickled_by_the_first_release_loads():
    lists = b"".join(b"V%s\n(ls" % name for name in (b"regions", b"breaks", b"recompiles", b"fallbacks", b"flow"))
    state = b"(d" + lists + b"Vsettings\n(dsVoutcome\nNsV_sources\ncsuture._source\nSources\n(tRs"
    report = pickle.loads(
        b"ccopy_reg\n_reconstructor\n(csuture.reports\nReport\nc__builtin__\nobject\nNtR" + state + b"b."
    )
    assert repr(report) == "<Report: 0 regions, 0 breaks>"


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickling_a_native_object_raises(protocol):
    report = suture.explain(lambda x: x + 1)(np.ones(3))
    for value in report, report.regions[0].graph, suture.shapes.ShapeEnv():
        with pytest.raises(TypeError, match="cannot pickle"):
            pickle.dumps(value, protocol)
