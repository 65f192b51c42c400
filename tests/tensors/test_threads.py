"""PyTorch gives up the GIL while a region makes its tensors, which must not lose an update of a Python object."""

import collections
import types

import pytest
import torch
from support import region_runs, switch_interval, together

import suture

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
    assert suture.report(serve).breaks == []
    if work is with_history:
        sum(part.sum() for part in done).backward()
        assert weight.grad.tolist() == [JOBS * (JOBS + 1) / 2] * 2 + [0, 0]
    if work in (in_place, with_history):
        assert region_runs(serve) > sum(region.side_exits for region in suture.report(serve).regions)
