"""Beside a PyTorch that suture does not support, tensors are left to it and arrays still compile."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import torch

import suture
from suture._torch import version as torch_version
from tests.support.compare import assert_native

PROGRAM = """
import json, sys, warnings
import numpy as np, suture, torch

def train(model):
    x = torch.linspace(-1, 1, 8).view(2, 4).requires_grad_()
    with torch.autocast("cpu", enabled=False):
        loss = model(x).clamp(min=0).sum() + torch.zeros(x.shape[0]).sum()
    loss.backward()
    return loss.item(), x.grad.tolist()

model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())
functions = [suture.compile(f, options={{"back_off": False}}) for f in (lambda x: x * 2, train, lambda x: x + 1)]
expected = train(model)
{sabotage}
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    assert functions[0](np.ones(3)).tolist() == [2, 2, 2]
    assert functions[1](model) == functions[1](model) == expected
    assert functions[2](np.ones(3)).tolist() == [2, 2, 2]
reports = [suture.report(f) for f in functions]
print(json.dumps(dict(
    warnings=[f"{{each.category.__name__}}: {{each.message}}" for each in caught],
    records=[[each.reason for each in report.fallbacks if each.code == "F008"] for report in reports],
    kernels=[sum(region.kernels * region.runs for region in report.regions) for report in reports],
    failures=[each.reason for report in reports for each in report.breaks if each.code == "B015"],
)))
"""
FAILED = f"its version {torch.__version__} failed to load"


def run(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("sabotage", "words"),
    [
        ("torch.__version__ = '2.99.0a0+git1234'", "its version is 2.99.0a0+git1234 and suture supports 2.10 to 2.14"),
        ("del torch.cond", f"{FAILED} (AttributeError"),
        ("torch.Tensor.__dlpack_c_exchange_api__ = None", f"{FAILED} (ValueError"),
    ],
    ids=["version", "failure halfway", "failure at the end"],
)
def test_without_support_there_is_one_warning_and_a_record(sabotage, words):
    outcome = run(PROGRAM.format(sabotage=sabotage))
    [[reason], of_tensors, of_later_arrays] = outcome["records"]
    assert words in reason
    assert outcome["warnings"] == [f"CompileWarning: {reason}"]
    assert (of_tensors, of_later_arrays, outcome["failures"]) == ([reason], [], [])
    assert outcome["kernels"] == [1, 0, 1]


def test_a_half_imported_torch_is_supported_once_it_is_whole():
    program = """
import json, sys, warnings
import numpy as np, suture

double = suture.compile(lambda x: x * 2, fullgraph=True, options={"back_off": False})

class Midway:
    def find_spec(name, path, target=None):
        if name == "torch.nn":
            double(np.ones(3))

sys.meta_path.insert(0, Midway)
warnings.simplefilter("error", suture.CompileWarning)
import torch
double(torch.ones(3))
print(json.dumps([[region.runs for region in suture.report().regions], len(suture.report().fallbacks)]))
"""
    assert run(program) == [[1, 1], 0]


@pytest.mark.parametrize(
    ("version", "has_changes"),
    [
        ("2.10.0", False),
        ("2.13.0+cpu", False),
        ("2.13.0a0+git1234", False),
        ("2.14.0a0+git1234", None),
        ("2.14.0.dev20260701+cpu", None),
        ("2.14.0", True),
        ("2.14.0+abc", True),
        ("2.14.1a0+git1234", True),
    ],
)
def test_a_supported_version(version, has_changes, monkeypatch):
    monkeypatch.setattr(torch, "__version__", version)
    torch_version.require_supported()
    assert torch_version.has_changes_of(2, 14) is has_changes


@pytest.mark.parametrize("version", ["2.9.1", "2.1.0", "2.15.0a0", "2.100.0", "3.10.0", "", "nightly", None])
def test_any_other_version_is_named(version, monkeypatch):
    monkeypatch.setattr(torch, "__version__", version)
    with pytest.raises(torch_version.UnsupportedVersionError) as refusal:
        torch_version.require_supported()
    assert torch_version.explain(refusal.value).startswith(f"its version is {version} and")


def test_a_rule_that_a_preview_may_lack_is_left_to_autograd(monkeypatch):
    assert_native(lambda x: x.clamp(min=0), torch.ones(3))
    monkeypatch.setattr(torch, "__version__", "2.14.0a0+git1234")
    compiled = suture.compile(lambda x: x.clamp(min=0))
    assert compiled(torch.zeros(3, requires_grad=True)).grad_fn.name().startswith("Clamp")
    assert [item.code for item in suture.report(compiled).breaks] == ["B019"]


def test_the_declared_range_is_the_supported_one():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    oldest, newest = torch_version.OLDEST, torch_version.NEWEST
    assert project["optional-dependencies"]["torch"] == [f"torch>={oldest[0]}.{oldest[1]},<{newest[0]}.{newest[1] + 1}"]


def test_a_custom_function_is_followed_under_any_name():
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

    double = Double.apply
    assert_native(lambda x: double(x) + Double.apply(x), torch.ones(3))
