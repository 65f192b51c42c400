"""Temporaries whose size depends on data share memory when their lifetimes allow it."""

import numpy as np
import pytest

from tests.support.compiling import compile_always, runs
from tests.support.processes import run_python

PROGRAM = """
def peak():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmHWM")) / 1024

def tail(selected):
    return np.cumsum(selected)[::-1][:5].sum()

@suture.compile(fullgraph=True)
def f(x):
    {body}

x = np.random.rand(2_000_000)
f(x[:1000].copy())
before = peak()
f(x)
print(peak() - before)
"""
BODIES = {
    "in a row": "return sum([tail(x[x > k * 0.01]) for k in range(8)])",
    "in each turn of a loop": """turn = x[0] * 0
    while turn < 3:
        y = x[x > turn * 0.01]
        for _ in range(8):
            y = np.cumsum(y / len(y))[::-1]
        turn += 1 + (y[0] < 0)
    return turn""",
}


@pytest.mark.parametrize("name", BODIES)
def test_dead_selections_do_not_add_up(name):
    """One selection takes 16 MB, so eight would take 128."""
    done = run_python(PROGRAM.format(body=BODIES[name]))
    assert done.returncode == 0, done.stderr
    assert float(done.stdout) < 100


def test_memory_is_passed_on_only_when_it_is_dead():
    def f(x, n):
        first = np.cumsum(x[x > 0.5])
        total = np.cumsum(x[x > 0.9])[-1]
        for i in range(n):
            y = x[x > i / n / 2]
            total += np.cumsum(y)[-1] + np.cumsum(y * 2)[::-1][0]
            if y[0] > 0.4:
                total += np.cumsum(y * 3)[len(y) // 2]
            total += np.cumsum(y * 4)[-2] + first[i]
        return total + np.cumsum(x[x < 0.3])[-1] + first[-1]

    x = np.random.default_rng(0).random(100_000)
    compiled = compile_always(f, fullgraph=True)
    assert compiled(x, 40) == f(x, 40)
    assert runs(compiled) == [1]
