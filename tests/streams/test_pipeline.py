"""Pipelines, their reports, and the timeline."""

import collections
import dataclasses
import itertools
import json
import threading
import time

import numpy as np
import pytest

import suture
from tests.support.arrays import vec
from tests.support.compiling import compile_always, runs
from tests.support.processes import run_python

PATIENCE = 30


def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith(("suture-stage", "suture-lane"))]


def layers(count=4, width=96):
    weights = list(np.random.default_rng(0).normal(size=(count, width, width)) / 10)

    def network(x):
        for weight in weights:
            x = np.tanh(x @ weight)
        return x

    return network, [np.full((width, width), i / 7) for i in range(12)]


def test_results_come_in_order_and_equal_plain_calls():
    first, second = compile_always(lambda x: x * 2), compile_always(lambda x: x.sum())
    results = list(suture.pipeline(first, np.negative, second).map(vec(start=i) for i in range(100)))
    assert results == [-2 * vec(start=i).sum() for i in range(100)]
    assert runs(first) == runs(second) == [100]
    assert list(suture.pipeline(str).map([])) == workers() == []


def test_stages_work_on_different_frames_at_once():
    barrier = threading.Barrier(3)

    def meeting_on(frame):
        return lambda i: (i == frame and barrier.wait(PATIENCE), i)[1]

    assert list(suture.pipeline(*map(meeting_on, (2, 1, 0))).map(range(5))) == list(range(5))


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_slow_consumer_holds_the_source_back_and_closing_stops_the_workers(depth):
    source, full = itertools.count(), threading.Event()
    most = 1 + 2 * depth
    stream = suture.pipeline(lambda i: (i + 1 == most and full.set(), i)[1], abs, depth=depth).map(source)
    assert next(stream) == 0
    assert full.wait(PATIENCE)
    stream.close()
    assert (next(source), workers()) == (most, [])


def test_a_reused_buffer_never_overwrites_a_result():
    frame, scratch = np.zeros(4), np.zeros(4)

    def camera():
        for i in range(50):
            frame[:] = i
            yield frame

    stages = lambda x: x, lambda x: x[:], lambda x: np.add(x, 1, out=scratch)
    assert [x[0] for x in list(suture.pipeline(*stages).map(camera()))] == list(range(1, 51))


class Video(collections.abc.Sequence):
    """Reads each frame into one buffer."""

    def __init__(self, pack=lambda buffer: buffer):
        self.buffer, self.pack = np.zeros(4), pack

    def __len__(self):
        return 20

    def __getitem__(self, index):
        self.buffer[:] = range(20)[index]
        return self.pack(self.buffer)


Pair = collections.namedtuple("Pair", "image label")


@dataclasses.dataclass(frozen=True, slots=True)
class Sample:
    image: np.ndarray


def test_a_sequence_may_reuse_a_buffer():
    assert [x[0] for x in list(suture.pipeline(np.asarray).map(Video()))] == list(range(20))


def test_a_tensor_over_a_reused_buffer_is_copied_but_a_fresh_one_is_not():
    torch = pytest.importorskip("torch")
    assert [x[0] for x in list(suture.pipeline(torch.from_numpy).map(Video()))] == list(range(20))

    double, addresses = compile_always(lambda x: x * 2), []
    weight = torch.nn.Parameter(torch.ones(4), requires_grad=False)

    def produce(x):
        addresses.append((y := double(x)).data_ptr())
        return y

    assert [y.data_ptr() for y in suture.pipeline(produce).map([torch.ones(4)] * 3)] == addresses
    assert next(suture.pipeline(lambda _: weight).map([0])) is weight


@pytest.mark.parametrize("is_cut", [False, True])
@pytest.mark.parametrize(
    ("pack", "unpack"),
    [
        (lambda x: (x, "label"), lambda frame: frame[0]),
        (lambda x: Pair(x[:], 1), lambda frame: frame.image),
        (lambda x: {"images": [x]}, lambda frame: frame["images"][0]),
        (Sample, lambda frame: frame.image),
    ],
)
def test_a_source_may_reuse_a_buffer_inside_a_container(pack, unpack, is_cut):
    weights = vec()

    def stage(frame):
        return unpack(frame), weights

    results = list(suture.pipeline(suture.compile(stage) if is_cut else stage).map(Video(pack)))
    assert [image[0] for image, _ in results] == list(range(20))
    assert all(shared is weights for _, shared in results)


def test_a_cut_function_changes_stable_frames_in_place():
    def increment(x):
        x += 1
        return x

    frames = [np.zeros(1), np.ones(1)]
    for source in frames, iter(frames):
        first, second = suture.pipeline(compile_always(increment)).map(source)
        assert first is frames[0] and second is frames[1]
    assert frames == [2, 3]


def test_fresh_and_stable_arrays_are_not_copied():
    weights, addresses = vec(), []

    def produce(x):
        addresses.append((y := x * 2).ctypes.data)
        return y[:]

    [(address, shared)] = suture.pipeline(produce, lambda y: (y.ctypes.data, weights)).map([vec()])
    assert address == addresses[0] and shared is weights
    [(y, _)] = suture.pipeline(lambda frame: frame).map((produce(vec()), i) for i in range(1))
    assert y.ctypes.data == addresses[1]


def test_an_exception_comes_in_its_frames_turn():
    def source():
        yield from (2, 1)
        raise OSError("unplugged")

    for frames, error in ([2, 1, 0, 5], ZeroDivisionError), (source(), OSError):
        stream = suture.pipeline(lambda i: 2 // i, str).map(frames)
        assert [next(stream), next(stream)] == ["1", "2"]
        with pytest.raises(error):
            next(stream)
        assert workers() == []


def test_one_compiled_function_is_cut_into_balanced_stages():
    network, frames = layers()
    compiled, threads = suture.compile(network, fullgraph=True), suture.get_num_threads()
    pipeline = suture.pipeline(compiled)
    suture.set_num_threads(2)
    try:
        results = list(pipeline.map(iter(frames)))
    finally:
        suture.set_num_threads(threads)
    assert runs(compiled) == [len(frames)]
    assert all((result == compiled(frame)).all() for result, frame in zip(results, frames, strict=True))
    counts = [stage.kernels for stage in pipeline.report().stages]
    assert len(counts) == 2 and sum(counts) == suture.report(compiled).regions[0].kernels


def test_a_function_with_effects_is_not_overlapped_with_itself():
    network, frames = layers()

    def recurrent(state):
        def step(x):
            state[...] = network(x + state)
            return state.sum()

        return step

    compiled = compile_always(recurrent(np.zeros_like(frames[0])))
    expected = list(map(recurrent(np.zeros_like(frames[0])), frames))
    assert list(suture.pipeline(compiled).map(frames)) == pytest.approx(expected)
    assert runs(compiled) == [len(frames)]


def test_the_report_names_the_bottleneck():
    pipeline = suture.pipeline(abs, lambda i: time.sleep(0.02), str)
    assert (pipeline.report().frames, len(pipeline.report().stages)) == (0, 3)
    list(pipeline.map(range(6)))
    report = pipeline.report()
    times = [stage.time for stage in report.stages]
    assert (report.frames, report.bottleneck, report.latency, report.interval) == (6, 1, sum(times), max(times))
    assert all(0 <= stage.utilisation <= 1 for stage in report.stages)
    assert "<lambda>" in str(report) and "predicted" in str(report)


def test_the_prediction_allows_for_cores_and_the_gil():
    def predicted(cores, cpu, gil):
        return suture.PipelineReport([suture.StageReport("", 1, cpu, gil, 1)] * 4, 9, cores, 0, 1).predicted_speedup

    assert [predicted(8, 1, 0), predicted(2, 1, 0), predicted(2, 0, 0), predicted(8, 1, 1)] == [4, 2, 4, 1]

    pipeline = suture.pipeline(lambda i: sum(range(1_000_000)), lambda i: time.sleep(0.01))
    list(pipeline.map(range(8)))
    busy, idle = pipeline.report().stages
    assert busy.gil_time > idle.gil_time


def test_misuse_is_named():
    for stages, depth, error in ((), 2, ValueError), ((3,), 2, TypeError), ((abs,), 0, ValueError):
        with pytest.raises(error, match=r"stage|depth"):
            suture.pipeline(*stages, depth=depth)


def test_the_timeline_has_each_kind_of_event_by_thread(tmp_path):
    def f(x):
        x = x + 1
        suture.graph_break()
        return x * 2

    f.__name__ = '</script>"\udc80'
    compiled = compile_always(f)
    with pytest.raises(KeyError), suture.timeline(tmp_path / "trace.json"):
        list(suture.pipeline(compiled, abs).map([vec(), vec()]))
        suture.Queue().copy(vec(), vec()).result()
        raise KeyError
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert {event["cat"] for event in spans} == {"region", "break", "compilation", "copy", "stage"}
    assert f"stage 0: {f.__name__}" in {event["name"] for event in spans}
    names = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
    assert {names[event["tid"]] for event in spans} == {"suture-stage-0", "suture-stage-1", "suture-queue"}
    with pytest.raises(FileNotFoundError), suture.timeline(tmp_path / "absent" / "trace.json"):
        pytest.fail("the block has run")


def test_a_forked_child_leaves_the_parents_trace_alone(tmp_path):
    done = run_python(f"""
        import os, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        with suture.timeline(path := {str(tmp_path / "trace.json")!r}):
            if os.fork() == 0:
                raise SystemExit
            print(os.wait()[1], os.path.getsize(path))
    """)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0 0\n", "")


def test_a_forked_child_has_no_part_in_the_parents_stream():
    done = run_python("""
        import itertools, os, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        pipeline = suture.pipeline(abs, abs)
        stream, unstarted = pipeline.map(itertools.count()), suture.pipeline(abs).map([-3])
        next(stream)
        if os.fork() == 0:
            print(pipeline.report().frames, *unstarted, *pipeline.map([-1, -2]), pipeline.report().frames)
            raise SystemExit
        print(os.wait()[1], next(stream))
    """)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0 3 1 2 2\n0 1\n", "")


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_frame_that_comes_after_closing_is_dropped(is_cut):
    asked, closed, seen = threading.Event(), threading.Event(), []

    def source():
        yield 0
        asked.set()
        closed.wait(PATIENCE)
        yield 1

    stages = [suture.compile(lambda i: seen.append(i))] if is_cut else [seen.append, str]
    stream = suture.pipeline(*stages).map(source())
    next(stream)
    assert asked.wait(PATIENCE)
    stream.close()
    closed.set()
    for thread in workers():
        thread.join(PATIENCE)
    assert seen == [0]


def test_ctrl_c_in_the_consumer_is_not_held_up_by_a_blocked_stage():
    done = run_python("""
        import threading
        from suture._async import workers
        workers.SECONDS_TO_FINISH = 0.1
        blocked = threading.Event()
        try:
            for _ in suture.pipeline(lambda i: i and (blocked.set(), threading.Event().wait()), str).map(range(5)):
                blocked.wait()
                raise KeyboardInterrupt
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert (done.returncode, done.stdout, done.stderr) == (0, "interrupted\n", "")


def test_a_cut_function_sees_what_an_earlier_frames_handler_has_changed():
    rng = np.random.default_rng(0)
    weights, frames = rng.random((64, 64)) / 32, list(rng.standard_normal((30, 200, 64)))
    state = {}

    def step(x):
        y = np.tanh(np.tanh((x + state["bias"]) @ weights) @ weights)
        try:
            return np.linalg.cholesky(y[:1, :1])
        except np.linalg.LinAlgError:
            state["bias"] = y[1]
            return y[:1, :1]

    def run(mapper):
        state["bias"] = np.zeros(64)
        return list(mapper(frames))

    np.testing.assert_allclose(run(suture.pipeline(suture.compile(step)).map), run(lambda each: map(step, each)))
    assert any(region.side_exits for region in suture.report().regions)
