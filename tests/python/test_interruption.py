"""Signal handlers and other threads get their turn during long kernels and loops, and see whole states."""

import contextlib
import contextvars
import re
import signal
import threading
import time
import types
import warnings

import numpy as np
import pytest

import suture
from tests.support.compiling import compile_always, region_runs
from tests.support.signals import alarm, call_until_signal, time_out
from tests.support.threads import together


@pytest.mark.parametrize("threads", [1, 2])
def test_a_kernel_that_would_take_minutes_is_interrupted(threads):
    def f(a, b):
        try:
            return np.sin(a[:, None] - b).sum(1)
        except TimeoutError:
            return "caught"

    compiled, x, before = compile_always(f, fullgraph=True), np.ones(1_000_000), suture.get_num_threads()
    suture.set_num_threads(threads)
    try:
        with alarm(time_out, 1):
            assert compiled(x, x) == "caught"
    finally:
        suture.set_num_threads(before)
    assert region_runs(compiled) == 1


def slow(a):
    return np.sin(a[:, None] - a).sum(1)


def catches(log, a, out):
    name = "caught"
    log.append("before")
    try:
        out[:] = slow(a)
    except KeyboardInterrupt:
        log.append(name)
    log.append("after")


def cleans_up(log, a, out):
    def update():
        waves = slow(a)
        out[:] += waves
        log.append("updated")

    with contextlib.suppress(KeyboardInterrupt), np.errstate(divide="ignore"):
        log.append("before")
        try:
            update()
        finally:
            log.append("caught")
    log.append("after")


@pytest.mark.parametrize("f", [catches, cleans_up])
def test_the_program_handles_an_interrupt_of_a_kernel_that_writes(f):
    compiled, log, modes = compile_always(f, fullgraph=True, dynamic=True), [], np.geterr()
    compiled([], np.ones(5), np.zeros(5))
    with alarm(signal.default_int_handler, 0.3):
        compiled(log, np.ones(1_000_000), np.zeros(1_000_000))
    assert (log, np.geterr()) == (["before", "caught", "after"], modes)
    assert region_runs(compiled) >= 2


def counts_between_writes(state, a, out):
    state.step += 1
    out[:] = slow(a)
    state.step += 1
    out += 1


def counts_long_turns(state, a, out):
    for turn in range(100):
        state.step += 1
        out[:] = slow(a + turn)


def catches_in_a_long_turn(state, a, out):
    try:
        for turn in range(1, 100):
            out[:] = slow(a + turn)
    except KeyboardInterrupt:
        state.step = turn
        raise


def cleans_up_with_a_result(state, a, out):
    doubled = a * 2
    try:
        out[:] = slow(a)
    finally:
        state.step = int(doubled[0]) - 1


def writes_before_a_loop(state, a, out):
    state.step += 1
    out[:] = slow(a)
    while out[0] < 10:
        out[0] += 1
        state.step += 1


def writes_before_a_peeled_turn(state, a, out):
    state.step += 1
    out[:] = slow(a)
    for index, value in enumerate(a):
        out[index] += value
        state.step += 1


def counts_unrolled_turns(state, a, out):
    for shift in 1, 2, 3:
        state.step += 1
        out[:] = slow(a + shift)


def counts_around_a_selection(state, a, out):
    state.step += 1
    out[0] = 1
    state.has_begun = True
    out[1] = slow(a[a > 0]).sum()
    state.step += 1


def counts_around_a_branch(state, a, out):
    state.step += 1
    suture.cond(a[0] > 0, lambda: np.copyto(out, slow(a)), lambda: None)
    state.step += 1


@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize(
    "f",
    [
        counts_between_writes,
        counts_long_turns,
        catches_in_a_long_turn,
        cleans_up_with_a_result,
        writes_before_a_loop,
        writes_before_a_peeled_turn,
        counts_unrolled_turns,
        counts_around_a_selection,
        counts_around_a_branch,
    ],
)
def test_long_work_is_divided_so_that_ctrl_c_need_not_wait(f, fullgraph):
    compiled, state = compile_always(f, fullgraph=fullgraph, dynamic=True), types.SimpleNamespace(step=0)
    compiled(types.SimpleNamespace(step=0), np.ones(5), np.zeros(5))
    assert region_runs(compiled) == 1
    with pytest.raises(KeyboardInterrupt), alarm(signal.default_int_handler, 1):
        compiled(state, np.ones(1_000_000), np.zeros(1_000_000))
    assert state.step == 1 and region_runs(compiled) > 1


@pytest.mark.parametrize("fullgraph", [False, True])
def test_a_loop_with_long_turns_is_reported_and_each_turn_is_compiled(fullgraph):
    def f(state, a, out):
        for _ in range(40):
            state.step += 1
            out += np.tanh(a[:, None] - a + state.step).sum(1)

    compiled, state, out = compile_always(f, fullgraph=fullgraph), types.SimpleNamespace(step=0), np.zeros(7000)
    compiled(state, np.ones(7000), out)
    assert state.step == 40 and np.allclose(out, 7000 * np.tanh(np.arange(1, 41)).sum())
    report = suture.report(compiled)
    assert (region_runs(compiled), report.fallbacks) == (40, [])
    assert "Ctrl-C" in report.breaks[0].reason


@pytest.mark.parametrize("fullgraph", [False, True])
def test_each_turn_of_a_divided_loop_may_have_a_variant_of_its_own(fullgraph):
    def f(state, pairs):
        for a, out in pairs:
            out[...] = np.tanh(a[:, None] - a + 1).sum()
            state.step += 1

    compiled, state = compile_always(f, fullgraph=fullgraph), types.SimpleNamespace(step=0)
    pairs = [(np.ones(7000), np.zeros((2,) * rank)) for rank in range(12)]
    compiled(state, pairs)
    assert state.step == 12 and all(np.allclose(out, 7000**2 * np.tanh(1)) for _, out in pairs)
    assert (region_runs(compiled), suture.report(compiled).fallbacks) == (12, [])


def prepares_a_for(state, a, out):
    for value in np.tanh(a[:, None] - a).sum(1):
        try:
            out[0] += value + 1
        finally:
            state.step += 1


def prepares_a_while(state, a, out):
    out[:] = np.tanh(a[:, None] - a).sum(1)
    while True:
        out[0] += 1
        state.step += 1
        if state.step == len(a):
            break


@pytest.mark.parametrize("f", [prepares_a_for, prepares_a_while])
def test_a_loop_with_short_turns_stays_native_after_long_work(f):
    compiled, state, out = compile_always(f), types.SimpleNamespace(step=0), np.zeros(7000)
    compiled(state, np.ones(7000), out)
    assert (state.step, out[0]) == (7000, 7000) and 0 < region_runs(compiled) <= 2


def works_after_its_try(log, a, out):
    with contextlib.suppress(KeyboardInterrupt):
        a = a * 2
    try:
        out[0] = 1
    except KeyboardInterrupt:
        log.append("caught")
    return slow(a)


def works_before_its_try(log, a, out):
    waves = slow(a)
    try:
        out[:] = waves
    except KeyboardInterrupt:
        log.append("caught")


def works_in_its_try(log, a, out):
    a = a * 2
    try:
        return slow(a)
    except KeyboardInterrupt:
        log.append("caught")


def tries_thrice(log, a, out):
    def add(index, x):
        try:
            out[index] += 1 + 0 * slow(x).sum()
        except KeyboardInterrupt:
            log.append("caught")

    add(0, a[:3])
    add(1, a[:3])
    add(2, a)


@pytest.mark.parametrize(
    ("f", "outcome", "written"),
    [
        (works_after_its_try, "raised", [1, 0]),
        (works_before_its_try, "raised", [0, 0]),
        (works_in_its_try, "caught", [0, 0]),
        (tries_thrice, "caught", [1, 1]),
    ],
)
def test_only_the_handlers_around_long_work_see_its_interrupt(f, outcome, written):
    compiled, log, out = compile_always(f), [], np.zeros(1_000_000)
    try:
        with alarm(signal.default_int_handler, 1.5):
            compiled(log, np.ones(1_000_000), out)
    except KeyboardInterrupt:
        log.append("raised")
    assert (log, out[:2].tolist(), region_runs(compiled) > 0) == ([outcome], written, True)


def test_a_handler_that_returns_leaves_a_kernel_whole():
    f, x, calls = compile_always(lambda a, b: np.abs(a[:, None] - b).sum(1), fullgraph=True), np.arange(30_000.0), []
    expected = f(x, x)
    with alarm(lambda *_: calls.append(f(x[:3], x[:3])), 0.005, 0.02):
        assert np.array_equal(f(x, x), expected)
    assert calls
    assert expected[0] == x.sum()


def count_with_for(state, x):
    for _ in range(10**12):
        x += 1
        state.step += 1
        if state.stop:
            break


def count_with_while(state, x):
    while state.step < 10**12 and not state.stop:
        x += 1
        state.step += 1


def count_in_a_nest(state, x):
    for _ in range(10**12):
        for _ in range(20):
            x += 1
            state.step += 1
        if state.stop:
            break


LOOPS = [count_with_for, count_with_while, count_in_a_nest]


@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_goes_on_natively_after_each_handler_has_seen_its_writes(loop):
    state, x, seen = types.SimpleNamespace(step=0, stop=False), np.zeros(4), []

    def look(*_):
        seen.append(x[0] - state.step)
        state.stop = state.step > 20_000_000

    f = compile_always(loop, fullgraph=True)
    with alarm(look, 0.03, 0.03):
        f(state, x)
    assert set(seen) <= {0, 1}
    assert x[0] == state.step
    assert 1 < region_runs(f) < 1000


@pytest.mark.parametrize("loop", LOOPS)
def test_another_thread_can_follow_and_stop_a_loop_that_counts(loop):
    state, x, f = types.SimpleNamespace(step=0, stop=False), np.zeros(4), compile_always(loop, fullgraph=True)
    worker = threading.Thread(target=f, args=(state, x), daemon=True)
    worker.start()
    while state.step < 20_000_000 and worker.is_alive():
        worker.join(0.01)
    state.stop = True
    worker.join()
    assert x[0] == state.step >= 20_000_000
    assert region_runs(f) < 1000


def count_with_enumerate(state, x):
    for _ in range(10**12):
        for i, value in enumerate(x):
            x[i] = value + 1
            state.step += 1


def count_under_errstate(state, x):
    with np.errstate(all="ignore"):
        for _ in range(10**12):
            x[0] += 1
            state.step += 1


VARIABLE = contextvars.ContextVar("variable")


def count_with_a_token(state, x):
    token = VARIABLE.set(1)
    for _ in range(10**12):
        x[0] += 1
        state.step += 1
    VARIABLE.reset(token)


@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize(
    ("loop", "breaks"), [(count_with_enumerate, False), (count_under_errstate, False), (count_with_a_token, True)]
)
def test_an_interrupted_loop_has_made_its_writes(loop, breaks, fullgraph):
    state, x, f = types.SimpleNamespace(step=0), np.zeros(1000), compile_always(loop, fullgraph=fullgraph)
    modes = np.geterr()

    def stop_once_begun(*_):
        if x[0]:
            raise TimeoutError

    with pytest.raises(TimeoutError), alarm(stop_once_begun, 0.3, 0.3):
        f(state, x)
    assert x.sum() - state.step in (0, 1)
    assert np.geterr() == modes
    assert (region_runs(f) > 0, bool(suture.report(f).breaks)) == (True, breaks)


def catch_under_errstate(x):
    with np.errstate(divide="ignore"), np.errstate(over="ignore"):
        try:
            for _ in range(10**12):
                x[0] += 1
        except TimeoutError:
            return np.geterr()


def catch_with_a_token(x):
    token = VARIABLE.set(1)
    try:
        for _ in range(10**12):
            x[0] += 1
    except TimeoutError:
        return VARIABLE.get()
    finally:
        VARIABLE.reset(token)


@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize(("loop", "breaks"), [(catch_under_errstate, False), (catch_with_a_token, True)])
def test_the_program_catches_what_interrupts_its_loop(loop, breaks, fullgraph):
    def outcome(fn):
        x = np.zeros(3)

        def stop_once_begun(*_):
            if x[0]:
                raise TimeoutError

        with alarm(stop_once_begun, 0.1, 0.1):
            return fn(x), np.geterr()

    f = compile_always(loop, fullgraph=fullgraph)
    assert outcome(f) == outcome(loop)
    assert (region_runs(f) > 0, bool(suture.report(f).breaks)) == (True, breaks)


@pytest.mark.parametrize("fullgraph", [False, True])
def test_a_library_call_in_a_loop_loses_no_update(fullgraph):
    shared = types.SimpleNamespace(count=0)

    @compile_always(fullgraph=fullgraph, dynamic=True)
    def run(x, turns):
        for _ in range(turns):
            x = np.sort(x)
            shared.count += 1
        return x

    together(lambda *_: run(np.ones(5000), 2000))
    assert shared.count == 6000
    assert region_runs(run) > 0


def test_a_loop_that_is_split_to_protect_its_writes_takes_any_number_of_turns():
    @compile_always(fullgraph=True)
    def count(state, x, turns):
        token = VARIABLE.set(1)
        for _ in range(turns):
            x = x * 1
            state.step += 1
        VARIABLE.reset(token)
        return x

    state = types.SimpleNamespace(step=0)
    for turns in range(20, 50):
        count(state, np.ones(3), turns)
    assert state.step == sum(range(20, 50))
    assert "could be lost" in suture.report(count).breaks[0].reason


def sorts_each_turn(state, x, turns):
    for _ in range(turns):
        x = np.sort(x)
        state.step += 1


def may_stop_early(state, x, turns):
    token = VARIABLE.set(1)
    for _ in range(turns):
        x = x + 1
        state.step += 1
        if x.sum() > 1000:
            break
    VARIABLE.reset(token)


def nests_its_loops(state, x, turns):
    token = VARIABLE.set(1)
    for _ in range(1, 3):
        for _ in range(turns):
            x = x + 1
            state.step += 1
    VARIABLE.reset(token)


@pytest.mark.parametrize(("loop", "repeats"), [(sorts_each_turn, 1), (may_stop_early, 1), (nests_its_loops, 2)])
def test_a_split_loop_of_any_shape_is_reported_and_stays_within_the_limit(loop, repeats):
    state, f, has_ended = types.SimpleNamespace(step=0), compile_always(loop, fullgraph=True), threading.Event()
    threading.Thread(target=has_ended.wait).start()
    try:
        for turns in range(20, 40):
            f(state, np.ones(3), turns)
    finally:
        has_ended.set()
    assert state.step == repeats * sum(range(20, 40))
    assert suture.report(f).breaks and not suture.report(f).fallbacks


def test_threads_share_a_counter_in_long_loops():
    shared = types.SimpleNamespace(count=0)

    @compile_always
    def run(ring):
        for i in range(30_000_000):
            ring[i % 8] += 1
            shared.count += 1

    together(lambda: run(np.zeros(8)))
    assert shared.count == 90_000_000
    assert region_runs(run) < 1000


def test_no_update_is_lost_around_a_library_call_that_follows_a_write():
    jobs, done = list(range(120)), []

    @compile_always
    def serve(x):
        job = jobs.pop()
        x += 1
        done.append((job, np.median(x)))

    def work():
        x = np.zeros(50_000)
        for _ in range(40):
            serve(x)

    together(work)
    assert sorted(job for job, _ in done) == list(range(120))
    assert region_runs(serve) > 0
    assert suture.report(serve).breaks == []


def test_a_region_that_only_replaces_state_lets_other_threads_run():
    state, other = types.SimpleNamespace(x=np.ones(1_000_000), calls=0), threading.Event()
    waiting = threading.Thread(target=other.wait)
    waiting.start()

    @compile_always(fullgraph=True)
    def step():
        state.x = np.sort(state.x * 2)
        state.calls += 1

    try:
        for _ in range(5):
            step()
    finally:
        other.set()
        waiting.join()
    assert (state.x[0], state.calls, region_runs(step)) == (32, 5, 5)
    assert all(region.side_exits == 0 for region in suture.report(step).regions)


def test_a_pause_loses_no_update_while_a_large_array_is_live():
    shared = types.SimpleNamespace(count=0)

    @compile_always
    def run(x):
        for _ in range(20_000):
            x = x * 0.999 + 0.001
            shared.count += 1
        return x

    together(lambda: run(np.ones(20_000)), 2)
    assert shared.count == 40_000
    assert region_runs(run) < 1000


@pytest.mark.parametrize("writes", [False, True])
def test_showing_a_warning_loses_no_update(writes):
    shared = types.SimpleNamespace(count=0)

    @compile_always
    def invert(x):
        if writes:
            x *= 2
        y = 1 / x
        shared.count += 1
        return y

    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda *_: time.sleep(0)
        together(lambda: [invert(np.zeros(3)) for _ in range(300)])
    assert shared.count == 900
    assert region_runs(invert) > 0


def test_a_handlers_error_is_not_lost_during_tracing():
    def program(x):
        return np.median(x) + np.histogram(x)[0].sum() + sum(x[i] * np.float32(2) for i in range(20))

    x = np.arange(50.0)
    for turn in range(100):
        suture.reset()
        f = compile_always(fullgraph=True)(program)
        call_until_signal(time_out, 2e-4 + turn * 2e-5, f, x)
    assert (f(x), region_runs(f) > 0) == (program(x), True)


def test_a_step_that_hangs_while_it_is_traced_can_be_interrupted():
    f, pattern = suture.compile(lambda x, text: x + bool(pattern.match(text))), re.compile("(a+)+$")
    with pytest.raises(TimeoutError), alarm(time_out, 0.2):
        f(np.ones(3), "a" * 100 + "b")
    assert f(np.ones(3), "a").tolist() == [2, 2, 2]
    assert region_runs(f) > 0


def test_a_handler_may_replace_itself_during_compilation():
    def backend(graph, examples):
        signal.raise_signal(signal.SIGUSR1)
        assert signal.getsignal(signal.SIGUSR1) is signal.SIG_IGN
        return graph

    before = signal.signal(signal.SIGUSR1, lambda *_: signal.signal(signal.SIGUSR1, signal.SIG_IGN))
    f = suture.compile(lambda x: x + 1, backend=backend, fullgraph=True)
    try:
        assert f(np.ones(2)).tolist() == [2, 2]
        signal.raise_signal(signal.SIGUSR1)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert region_runs(f) == 1
