"""Register tiles, cache blocks and autotuning."""

import os
import pty
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import suture
from tests.support.compiling import runs


def blocked(fn, block, tiling=(8, 128), **arguments):
    return suture.compile(fn, options={"block": block, "tiling": tiling}, **arguments)


def scale(x):
    return x * 2 + 1


def test_each_dtype_has_a_tile():
    (rows, lanes), (_, wide_lanes) = suture.tiling(np.float32), suture.tiling("float64")
    assert rows >= 1 and lanes == 2 * wide_lanes == suture.tiling(np.dtype("int8"))[1] // 4
    with pytest.raises(TypeError, match="no arrays of object"):
        suture.tiling(object)


@pytest.mark.parametrize("fullgraph", [False, True])
def test_a_block_is_a_multiple_of_the_tile_or_the_whole_dimension(fullgraph):
    compiled = blocked(scale, (8, 100), fullgraph=fullgraph)
    with pytest.raises(suture.CompileError) as caught:
        compiled(np.ones((8, 1024)))
    assert caught.value.code == "E005"
    for fact in "`x`", "shape (8, 1024)", "tiling (8, 128)", "block (8, 100)", "nearest legal block is (8, 128)":
        assert fact in str(caught.value)
    assert (compiled(np.ones((32, 100))) == 3).all() and runs(compiled) == [1]


def test_for_symbolic_sizes_the_rule_is_a_guard():
    compiled = blocked(scale, (8, 100), dynamic=True)
    for rows in 32, 5, 77:
        assert (compiled(np.ones((rows, 100))) == 3).all()
    assert runs(compiled) == [3] and "x.shape[1] == 100" in " ".join(suture.report(compiled).regions[0].guards)
    with pytest.raises(suture.BlockError, match=r"shape \(32, 101\)"):
        compiled(np.ones((32, 101)))


PROGRAMS = [
    "x * 2 + x[0]",
    "x.T + 1",
    "np.ascontiguousarray(x.mT)",
    "np.exp(x) / np.exp(x).sum(-1, keepdims=True)",
    "x.sum(0) + x.sum()",
    "np.tanh(x @ x[0].T + 1)",
    "x[:, 1:] - x[:, :-1]",
]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("block", [(1, 1), (3, 21), (64, 4096)])
@pytest.mark.parametrize("program", PROGRAMS)
def test_any_legal_block_gives_the_same_result(program, block, dynamic):
    fn, x = eval(f"lambda x: {program}"), np.random.default_rng(0).random((3, 131, 203))
    assert_allclose(blocked(fn, block, (1, 1), dynamic=dynamic, fullgraph=True)(x), fn(x), rtol=1e-12)


def test_a_block_changes_the_loops():
    listings = set()
    for block in None, (8, 128), (16, 128), (8, 256):
        (compiled := blocked(scale, block))(np.ones((64, 1024)))
        [region] = suture.report(compiled).regions
        listings.add(region.llvm_ir())
        assert block is None or f"blocks of {block[0]} x {block[1]}" in region.fusion[0]
    assert len(listings) == 4


@pytest.mark.parametrize("value", [8, (8,), (8, 0), (8.0, 8), "88", (True, 1), (1, 2**40)])
def test_a_malformed_block_is_named(value):
    with pytest.raises(ValueError, match="block must be"):
        suture.compile(scale, options={"block": value})


def test_autotuning_leaves_the_arguments_alone_and_is_quiet_off_a_terminal(capfd):
    def update(x, weight):
        x += 1
        return np.tanh(x[::-1, ::2] @ weight).T.sum(1)

    x, weight = np.zeros((300, 400)), np.ones((200, 150)) / 500
    compiled = suture.compile(update, mode="max-autotune", fullgraph=True)
    assert_allclose(compiled(x, weight), update(np.zeros_like(x), weight))
    assert (x == 1).all() and runs(compiled) == [1] and capfd.readouterr() == ("", "")


def test_autotuning_shows_progress_and_its_results_are_kept(tmp_path):
    def shown():
        reader, terminal = pty.openpty()
        program = (
            "import numpy as np, suture; suture.compile(lambda x: x * x[0], mode='max-autotune')(np.ones((300, 300)))"
        )
        environment = os.environ | {"SUTURE_CACHE_DIR": str(tmp_path)}
        subprocess.run([sys.executable, "-c", program], stderr=terminal, env=environment, check=True)
        os.write(terminal, b".")
        text = os.read(reader, 4096)
        os.close(reader), os.close(terminal)
        return text

    assert b"tuning kernel 1 of 1" in shown()
    assert shown() == b"."
