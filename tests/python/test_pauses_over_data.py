"""A long loop over text, `.flat`, records or times stays in machine code while it lets other threads run."""

import threading

import numpy as np
import pytest

import suture
from tests.support.compiling import break_codes, compile_always, side_exits

COUNT = 600
ROUNDS = 30_000
LOOPS = {
    "str": (lambda: "ACG" * (COUNT // 3), iter, ord),
    "wide str": (lambda: "AÇω" * (COUNT // 3), iter, ord),
    "bytes": (lambda: b"ACG" * (COUNT // 3), iter, int),
    "flat": (lambda: np.arange(COUNT).reshape(20, -1).T, lambda a: a.flat, int),
    "records": (lambda: np.arange(COUNT * 2).view([("a", "i8"), ("b", "i8")]), iter, lambda r: int(r["b"])),
    "times": (lambda: np.arange(COUNT).astype("M8[s]"), iter, lambda t: int(t.astype("i8"))),
}


@pytest.mark.parametrize("kind", LOOPS)
def test_a_long_loop_passes_its_polls(kind):
    make, items, number = LOOPS[kind]

    def mix(data, rounds):
        h = 0
        for item in items(data):
            h = (h * 3 + number(item)) % 1000003
            for _ in range(rounds):
                h = (h * h + 1) % 1000003
        return h

    compiled = compile_always(mix, dynamic=True, fullgraph=True)
    assert compiled(make(), 20) == mix(make(), 20)
    compiled(make(), ROUNDS)
    assert side_exits(compiled) == 0


@pytest.mark.parametrize("kind", LOOPS)
def test_a_paused_loop_is_taken_up_again(kind):
    make, items, number = LOOPS[kind]
    base = np.linspace(0, 1, ROUNDS * 2)

    def total(data, state):
        for item in items(data):
            state["total"] += np.sin(base + number(item)).sum()

    compiled = compile_always(total)
    done = threading.Event()

    def ask_for_the_gil():
        while not done.wait(0.001):
            pass

    other = threading.Thread(target=ask_for_the_gil)
    other.start()
    got, want = {"total": np.float64(0)}, {"total": np.float64(0)}
    try:
        compiled(make(), got)
    finally:
        done.set()
        other.join()
    compiled(make(), want)
    assert got["total"] == pytest.approx(want["total"])
    assert not break_codes(compiled)
    # No turn is a region of its own.
    assert all("loop" in [node.op for node in region.graph.nodes] for region in suture.report(compiled).regions)
