"""`torch.cond` is a native branch if PyTorch accepts its branches, and otherwise raises PyTorch's error.

Uncompiled, it calls torch.compile, so the name of this file puts it among the tests that go last.
"""

import pytest
import torch

import suture
from suture._torch.version import has_changes_of
from tests.support.compiling import compile_always
from tests.support.sameness import assert_same

LOG, OUTSIDE = [], torch.ones(3)


def double(x):
    return x * 2


def logs(x):
    LOG.append(1)
    return x + 1


def twice(x):
    y = x + 1
    return y, y


ACCEPTED = {
    "sizes": (lambda x: x[:2] * 2, double),
    "containers": (lambda x: {"a": [x + 1], "b": (x * x, 1)}, lambda x: {"a": [x - 1], "b": (-x, 2)}),
    "nested": (lambda x: torch.cond(x.max() > 1, double, torch.neg, (x,)), double),
    "loop": (lambda x: sum([x * k for k in range(3)]), double),
    "own writes": (lambda x: (x + 1).mul_(2), double),
    "transposed": (lambda x: (x * x[:, None]).T, lambda x: (x + x[:, None]).T),
}
REFUSED = {
    "dtype": (lambda x: x.double(), double),
    "rank": (lambda x: x[None] * 2, double),
    "order": (lambda x: (x * x[:, None]).T, lambda x: x * x[:, None]),
    "gaps": (lambda x: x.repeat(2)[::2],) * 2,
    "offset": (lambda x: x.repeat(2)[3:], double),
    "container": (lambda x: (x + 1,), lambda x: [x + 1]),
    "float": (lambda x: 1.0,) * 2,
    "side effect": (logs, logs),
    "branch on data": (lambda x: x + 1 if x.max() > 1 else x + 2, double),
    "error": (double, lambda x: x + torch.ones(2)),
}
ALIASING = {
    "operand": (lambda x: x, double),
    "outside": (double, lambda x: OUTSIDE),
    "write": (lambda x: x.add_(1) * 2, double),
    "two results": (twice, lambda x: (x + 1, x + 2)),
}


def choosing(branches):
    return lambda x: torch.cond(x.sum() > 0, *branches, (x * 2,))


def assert_native(branches):
    compiled = compile_always(choosing(branches), fullgraph=True)
    for branch, x in zip(branches, (torch.ones(3), -torch.ones(3))):
        assert_same(compiled(x), branch(x * 2))
    assert [(region.runs, region.side_exits) for region in suture.report(compiled).regions] == [(2, 0)]


def assert_refused(branches):
    torch.compiler.reset()
    with pytest.raises(RuntimeError) as expected:
        choosing(branches)(torch.ones(3))
    with pytest.raises(expected.type):
        compile_always(choosing(branches))(torch.ones(3))
    assert not LOG


@pytest.mark.parametrize("name", ACCEPTED)
def test_branches_that_pytorch_accepts_are_native(name):
    assert_native(ACCEPTED[name])


@pytest.mark.parametrize("name", REFUSED | ALIASING)
def test_branches_that_pytorch_refuses_raise_its_error(name):
    assert_refused((REFUSED | ALIASING)[name])


@pytest.mark.parametrize("name", ALIASING)
def test_newer_releases_allow_aliases_without_gradients(name):
    with torch.no_grad():
        (assert_native if has_changes_of(2, 13) else assert_refused)(ALIASING[name])
