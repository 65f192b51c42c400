"""The benchmark's programs compile whole and give NumPy's answers, and its bookkeeping is right. Nothing is timed."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import suture
from benchmarks.answers import check_answer
from benchmarks.results import Measurement, Peak, Results
from benchmarks.summary import Summary
from benchmarks.workloads import Kind, all_workloads

PROGRAMS = {name: workload for name, workload in all_workloads().items() if workload.kind is not Kind.OVERHEAD}


@pytest.mark.parametrize("dynamic", [None, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_program_is_one_region_with_numpys_answer(name, dynamic):
    workload = PROGRAMS[name]
    compiled = suture.compile(workload.function, fullgraph=True, dynamic=dynamic)
    args, plain_args = workload.arguments(**workload.small), workload.arguments(**workload.small)
    check_answer(compiled(*args), workload.function(*plain_args), workload.tolerance)
    check_answer(args, plain_args, workload.tolerance)
    assert [(region.runs, region.side_exits) for region in suture.report(compiled).regions] == [(1, 0)]


@pytest.mark.parametrize("name", PROGRAMS)
def test_only_declared_writes_reach_the_arguments(name):
    workload = PROGRAMS[name]
    args = workload.arguments(**workload.small)
    assert (workload.function(*args) is args[0]) == workload.in_place
    check_answer(args[workload.in_place :], workload.arguments(**workload.small)[workload.in_place :], 0)


def test_peak_memory_sees_scratch_that_an_earlier_call_left_behind():
    # In a new process, as in the benchmark: after many tests, a thread's arena has pages that `malloc_trim` leaves.
    program = """if True:
        import suture
        from benchmarks.memory import peak_bytes
        from benchmarks.workloads import all_workloads
        workload = all_workloads()["jacobi_3d"]
        compiled, args = suture.compile(workload.function, fullgraph=True), workload.arguments(size=80)
        compiled(*args)
        print(peak_bytes(compiled, args) / args[0].nbytes)
    """
    arrays = float(subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parent.parent))
    assert 1.8 < arrays < 6  # The result and the second buffer, at least.


def results_of(**seconds):
    return Results(measurements={("softmax", peer): Measurement(1, True, s, s, 0, "") for peer, s in seconds.items()})


def test_saved_peers_merge_with_a_later_run_of_suture():
    saved = results_of(numpy=8e-3, suture=1.0, jax=3e-3, torch=2e-3)
    saved.add_peaks(
        [Peak("bytes", 2**20, 2**23 / 5e-4, ""), Peak("bytes", 2**28, 1, ""), Peak("float32", 0, np.inf, "")]
    )
    merged = Results.from_json(saved.to_json())
    merged.merge(results_of(suture=1e-3))
    assert "| softmax | 8.00x | 2.00x | torch | - | 50% of bandwidth |" in Summary(merged).markdown()
