"""Pipelines whose frames hold objects that a source or a stage also holds."""

import threading
import time

import numpy as np
import pytest

import suture
from tests.support.arrays import vec
from tests.support.compiling import compile_always, runs

PATIENCE = 30


class Box:
    def __init__(self, image):
        self.image = image


def slowly(stage):
    """Gives an earlier stage time to run ahead, if it is allowed to."""
    return lambda frame: (time.sleep(0.003), stage(frame))[1]


@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (lambda x: {"image": x}, lambda y: y["image"]),
        (Box, lambda y: y.image),
        (lambda x: [(x[1:],)], lambda y: y[0][0]),
    ],
)
def test_a_stage_may_return_its_buffer_in_any_object(pack, unpack):
    buffer = np.zeros(4)
    prepare, finish = compile_always(lambda x: pack(np.add(x, 1, out=buffer))), slowly(lambda y: unpack(y)[-1])
    frames = [np.full(4, float(i)) for i in range(6)]
    assert list(suture.pipeline(prepare, lambda y: y, finish).map(frames)) == [1, 2, 3, 4, 5, 6]
    for stages in [prepare], [lambda x: x, prepare]:
        assert [finish(y) for y in suture.pipeline(*stages).map(frames)] == [1, 2, 3, 4, 5, 6]
    assert runs(prepare) == [18]


def test_a_stage_may_reuse_a_list():
    history = []
    stages = lambda i: (history.append(i), history)[1], slowly(len)
    assert list(suture.pipeline(*stages).map(range(5))) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("earlier_stages", [[], [lambda x: x], [lambda x: x[:], lambda x: x]])
def test_a_change_in_place_reaches_the_frames_of_a_generator(earlier_stages):
    @compile_always
    def double(x):
        x *= 2
        return x.sum()

    frames = [np.full(4, float(i)) for i in range(6)]
    assert list(suture.pipeline(*earlier_stages, double).map(frame for frame in frames)) == [0, 8, 16, 24, 32, 40]
    assert [frame[0] for frame in frames] == [0, 2, 4, 6, 8, 10]
    assert runs(double) == [6]


def test_read_only_constants_and_parts_of_stable_frames_hold_no_stage_back():
    weights, barrier = vec(), threading.Barrier(2)
    weights.flags.writeable = False

    def first(frame):
        if frame["index"] == 1:
            barrier.wait(PATIENCE)
        return frame["index"], frame["label"], weights

    def second(parts):
        if parts[0] == 0:
            barrier.wait(PATIENCE)
        return parts[2] is weights

    assert list(suture.pipeline(first, second).map([{"index": i, "label": vec()} for i in range(2)])) == [True, True]


def test_closing_ends_a_stage_that_waits_for_its_buffer():
    buffer = vec()
    stream = suture.pipeline(lambda _: {"image": buffer}, lambda frame: frame).map(range(9))
    assert next(stream)["image"] is buffer
    stream.close()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("suture-stage")]
