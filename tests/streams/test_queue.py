"""Queues and futures. Order is shown with events, never with timing."""

import concurrent.futures
import gc
import itertools
import threading
import weakref

import numpy as np
import pytest

import suture
from tests.support.arrays import vec
from tests.support.compiling import runs
from tests.support.processes import run_python

PATIENCE = 30


@pytest.fixture
def gate():
    event = threading.Event()
    yield event
    event.set()


def fail():
    raise KeyError("lost")


def test_returning_is_not_completing(gate):
    double = suture.compile(lambda x: x * 2, fullgraph=True)
    with suture.Queue() as queue:
        blocker = queue.submit(gate.wait, PATIENCE)
        future = queue.submit(double, vec())
        assert isinstance(future, concurrent.futures.Future)
        assert (future.done(), future.started, future.completed) == (False, None, None)
        gate.set()
    assert future.submitted <= future.returned <= blocker.completed <= future.started <= future.completed
    assert np.asarray(future).tolist() == [2, 4, 6, 8]
    assert runs(double) == [1]


def test_an_in_order_queue_keeps_the_order_of_submission():
    seen = []
    with suture.Queue() as queue:
        for i in range(500):
            queue.submit(seen.append, i)
    assert seen == list(range(500))


def test_out_of_order_work_waits_only_for_what_it_needs(gate):
    with suture.Queue(out_of_order=True) as queue:
        blockers = [queue.submit(gate.wait, PATIENCE) for _ in range(70)]  # More than may run unasked.
        late = queue.submit(lambda: "late", after=blockers[0])
        first = queue.submit(vec)
        assert queue.submit(lambda x, y: x + y, first, y=first).result(PATIENCE).tolist() == [2, 4, 6, 8]
        assert not late.done() and not any(each.done() for each in blockers)
        gate.set()
    assert late.result() == "late"


WAITS = {
    "result": lambda queue, futures: [future.result() for future in futures],
    "finish": lambda queue, futures: queue.finish(),
    "wait": lambda queue, futures: concurrent.futures.wait(futures),
    "as_completed": lambda queue, futures: list(concurrent.futures.as_completed(futures)),
}


@pytest.mark.parametrize("wait", WAITS)
def test_all_running_tasks_may_wait_for_queues_of_their_own(wait):
    barrier = threading.Barrier(64)

    def outer():
        barrier.wait(PATIENCE)
        inner = suture.Queue(out_of_order=True)
        futures = [inner.submit(abs, i) for i in range(3)]
        WAITS[wait](inner, futures)
        barrier.wait(PATIENCE)
        return all(future.done() for future in futures)

    queue = suture.Queue(out_of_order=True)
    assert all(future.result(PATIENCE) for future in [queue.submit(outer) for _ in range(64)])


@pytest.mark.parametrize("wait", WAITS)
def test_a_task_cannot_wait_for_work_that_it_holds_up(wait):
    queue, other = suture.Queue(), suture.Queue()

    def directly():
        queue.submit(int).cancel()
        WAITS[wait](queue, [queue.submit(int)])

    def through_another_queue():
        other.submit(str, queue.submit(int))
        WAITS[wait](other, [other.submit(int)])

    for task in directly, through_another_queue:
        with pytest.raises(RuntimeError, match="work that it holds up"):
            queue.submit(task).result(PATIENCE)


def test_a_callback_cannot_wait_for_work_that_it_holds_up(gate):
    seen = []

    def callback(future):
        seen.extend(concurrent.futures.wait([future]).done)
        with pytest.raises(RuntimeError, match="work that it holds up"):
            later.result(PATIENCE)
        seen.append(future.result())

    with suture.Queue() as queue:
        first, later = queue.submit(gate.wait, PATIENCE), queue.submit(int)
        first.add_done_callback(callback)
        gate.set()
    assert seen == [first, True]


def test_the_callback_of_cancelled_work_may_wait_for_what_follows():
    seen = []
    with suture.Queue() as queue:
        dropped, later = queue.submit(int, after=concurrent.futures.Future()), queue.submit(int)
        dropped.add_done_callback(lambda _: seen.append(later.result(PATIENCE)))
        dropped.cancel()
    assert seen == [0]


def test_waiting_for_many_tasks_starts_only_one_more(gate):
    with suture.Queue(out_of_order=True) as queue:
        futures = [queue.submit(gate.wait, PATIENCE) for _ in range(200)]
        for _ in range(5):
            concurrent.futures.wait(futures, 0.02)
        assert sum(future.running() for future in futures) <= 65
        gate.set()


def test_work_may_wait_for_another_queue_or_any_future():
    foreign = concurrent.futures.Future()
    with suture.Queue() as first, suture.Queue() as second:
        total = second.submit(lambda a, b: a + b, first.submit(abs, foreign), foreign)
        assert not total.done()
        foreign.set_result(-2)
    assert total.result() == 0


def test_an_exception_fails_what_depends_on_it_and_nothing_else():
    with suture.Queue() as queue:
        failed = queue.submit(fail)
        by_argument, by_after = queue.submit(str, failed), queue.submit(str, after=[failed])
        further, unrelated = queue.submit(str, by_argument), queue.submit(int, "3")
    for future in failed, by_argument, by_after, further:
        with pytest.raises(KeyError, match="lost"):
            future.result()
    assert (by_after.started, unrelated.result()) == (None, 3)


def test_cancelling_cancels_dependents_and_keeps_the_order(gate):
    seen = []
    with suture.Queue() as queue, suture.Queue() as other:
        queue.submit(lambda: gate.wait(PATIENCE) and seen.append("first"))
        dropped = queue.submit(seen.append, "dropped")
        last = queue.submit(seen.append, "last")
        dependent = other.submit(seen.append, dropped)
        assert dropped.cancel() and dropped.cancel()
        with pytest.raises(concurrent.futures.CancelledError):
            dependent.result(PATIENCE)
        assert not last.done()
        gate.set()
    assert (seen, last.cancel()) == (["first", "last"], False)


@pytest.mark.parametrize("ending", ["fails", "is cancelled", "fails elsewhere", "has failed"])
def test_what_depends_on_lost_work_does_not_wait_for_its_turn(gate, ending):
    start = concurrent.futures.Future()
    with suture.Queue() as queue, suture.Queue() as other:
        blocker = queue.submit(gate.wait, 2 * PATIENCE)
        need = start if ending == "fails elsewhere" else other.submit(fail, after=start)
        if ending == "has failed":
            start.set_result(None)
            need.exception()
        last = need
        for _ in range(2000):  # Deeper than Python recurses.
            last = queue.submit(str, last, after=blocker)
        if ending == "is cancelled":
            need.cancel()
        elif ending != "has failed":
            start.set_exception(KeyError()) if need is start else start.set_result(None)
        with pytest.raises(concurrent.futures.CancelledError if need.cancelled() else KeyError):
            last.result(PATIENCE)
        assert not blocker.done()
        gate.set()


def test_copies_convert_layout_and_dtype():
    source, destination = np.arange(6.0).reshape(2, 3).T, np.zeros((3, 2), np.int32)
    with suture.Queue() as queue:
        copied = queue.copy(queue.submit(np.negative, source), destination)
        wrong = queue.copy(source, np.zeros(5))
        with pytest.raises(TypeError, match="must be an ndarray, a tensor or a future, not list"):
            queue.copy([1], destination)
    assert copied.result() is destination and (destination == -source).all()
    assert "shape (3, 2) into one of (5,)" in str(wrong.exception())


def test_a_copy_reads_all_of_its_source_first():
    torch = pytest.importorskip("torch")
    for as_source, as_destination in itertools.product([np.asarray, torch.from_numpy], repeat=2):
        square, line = np.arange(9.0).reshape(3, 3), np.arange(9.0)
        with suture.Queue() as queue:
            queue.copy(as_source(square.T), as_destination(square)).result()
            queue.copy(as_source(line[:5]), as_destination(line[::2])).result()
        assert (square.T.ravel().tolist(), line[::2].tolist()) == (list(range(9)), list(range(5)))


def test_a_copy_takes_what_only_one_library_can_hold():
    torch = pytest.importorskip("torch")
    values = np.arange(4)
    packed = np.array([(0, value) for value in values], [("tag", "i1"), ("value", "f4")])["value"]
    sources = [packed, np.broadcast_to(values, 4), np.arange(3, -1, -1)[::-1], torch.arange(4).to_sparse()]
    sources += [values.astype(dtype) for dtype in (np.longdouble, np.ulonglong, ">i4", object)]
    sources += [torch.arange(4).to(dtype) for dtype in (torch.bfloat16, torch.float8_e4m3fn)]
    with suture.Queue() as queue:
        for source in sources:
            for destination in np.zeros(4), torch.zeros(4), torch.zeros(4, dtype=torch.bfloat16):
                assert queue.copy(source, destination).result().tolist() == [0, 1, 2, 3]


def test_buffers_live_until_completion_and_no_longer(gate):
    with suture.Queue() as queue:
        queue.submit(gate.wait, PATIENCE)
        x = vec()
        alive, future = weakref.ref(x), queue.submit(np.sum, x)
        del x
        gc.collect()
        assert alive() is not None
        gate.set()
        assert (future.result(), alive()) == (10, None)


def test_work_runs_under_the_submitters_modes():
    with suture.Queue() as queue, np.errstate(divide="raise"):
        assert type(queue.submit(np.divide, vec(), 0).exception()) is FloatingPointError


def test_work_runs_on_the_submitters_default_device():
    torch = pytest.importorskip("torch")
    with suture.Queue() as queue:
        with torch.device("meta"):
            inside = queue.submit(torch.zeros, 1)
        outside = queue.submit(torch.zeros, 1)
    assert [future.result().device.type for future in (inside, outside)] == ["meta", "cpu"]


def test_misuse_is_named():
    queue = suture.Queue()
    with pytest.raises(TypeError, match="needs a callable, not int"):
        queue.submit(3)
    with pytest.raises(TypeError, match="must hold futures, not int"):
        queue.submit(str, after=[3])
    assert "its own queue" in str(queue.submit(queue.finish).exception(PATIENCE))


def test_ctrl_c_cancels_what_has_not_started():
    done = run_python("""
        import concurrent.futures, os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` would have it ignored.
        gate, start = threading.Event(), concurrent.futures.Future()
        try:
            with suture.Queue() as queue:
                queue.submit(lambda: (os.kill(os.getpid(), signal.SIGINT), gate.wait(60)), after=start)
                later = queue.submit(print, "ran")
                start.set_result(None)
                later.result()
        except KeyboardInterrupt:
            print(later.cancelled())
            gate.set()
    """)
    assert (done.returncode, done.stdout, done.stderr) == (0, "True\n", "")


def test_a_forked_child_has_working_queues_but_not_the_parents_work():
    done = run_python("""
        import os, threading, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        gate, queue = threading.Event(), suture.Queue()
        blocked, behind = queue.submit(gate.wait, 60), queue.submit(int, "1")
        if os.fork() == 0:
            print(type(behind.exception()).__name__, queue.submit(int, "2").result(), flush=True)
            queue.finish()
            raise SystemExit
        assert os.wait()[1] == 0
        gate.set()
        print(behind.result())
    """)
    assert (done.returncode, done.stdout, done.stderr) == (0, "RuntimeError 2\n1\n", "")


def test_exit_drops_what_has_not_started():
    done = run_python("""
        queue, f = suture.Queue(), suture.compile(lambda x: np.sin(x).sum())
        x = np.ones(4_000_000)
        futures = [queue.submit(f, x) for _ in range(50_000)]
        futures[1].result()
        stream = suture.pipeline(f, float).map(x for _ in iter(int, 1))
        next(stream)
    """)
    assert (done.returncode, done.stderr) == (0, "")
