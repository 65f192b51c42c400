"""PyTorch gives up the GIL while a region makes its tensors, which must not lose an update of a Python object."""

import collections
import types

import pytest
import torch

import suture
from tests.support.compiling import break_codes, region_runs
from tests.support.threads import switch_interval, together

JOBS = 600


def in_place(job, out, weight):
    out.add_(job)
    return out[:2]


def with_history(job, out, weight):
    out.add_(job)
    return (weight * job)[:2]


def only_a_view(job, out, weight):
    return job[:2]


def in_a_loop(job, out, weight):
    while job.sum() > out.sum():
        out.add_(job)
    return out[:2]


@pytest.mark.parametrize("work", [in_place, with_history, only_a_view, in_a_loop])
def test_each_job_is_taken_once(work):
    jobs = collections.deque(torch.full((4,), i + 1.0) for i in range(JOBS))
    state, weight, done = types.SimpleNamespace(calls=0), torch.ones(4, requires_grad=True), []

    @suture.compile
    def serve(out):
        state.calls += 1
        return work(jobs.popleft(), out, weight)

    with switch_interval(1e-5):
        together(lambda: done.extend([serve(torch.zeros(4)) for _ in range(JOBS // 3)]), 3)
    assert sorted(part[0].item() for part in done) == list(range(1, JOBS + 1))
    assert state.calls == JOBS
    assert break_codes(serve) == (["B006"] if work is in_a_loop else [])
    if work is with_history:
        sum(part.sum() for part in done).backward()
        assert weight.grad.tolist() == [JOBS * (JOBS + 1) / 2] * 2 + [0, 0]
    if work in (in_place, with_history):
        assert region_runs(serve) > sum(region.side_exits for region in suture.report(serve).regions)


def test_a_step_that_fails_after_a_write_loses_no_job():
    jobs, index, done = collections.deque(torch.full((4,), i + 1.0) for i in range(JOBS)), torch.tensor([0]), []

    @suture.compile
    def serve(out):
        doubled = out[:2].add_(jobs.popleft()[:2]) * 2
        try:
            return doubled.index_select(0, index)
        except IndexError:
            return doubled

    jobs.appendleft(torch.zeros(4))
    serve(torch.zeros(4))
    index[0] = 9
    with switch_interval(1e-5):
        together(lambda: done.extend([serve(torch.zeros(4)) for _ in range(JOBS // 3)]), 3)
    assert sorted(part[0].item() / 2 for part in done) == list(range(1, JOBS + 1))
    assert region_runs(serve) > JOBS // 2
