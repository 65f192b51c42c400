"""Kernels obey the counts of threads that a program gives to PyTorch, OpenMP and BLAS."""

import os

import pytest

from tests.support.processes import run_python

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")

# It prints the count, and whether a large kernel has ever started a worker.
SHOW = """
import glob, os
work = suture.compile(lambda x: np.sin(x) * 2)
def workers():
    tasks = [path for path in glob.glob("/proc/self/task/*") if open(path + "/comm").read() == "suture-worker\\n"]
    return [int(os.path.basename(path)) for path in tasks]
def show():
    for _ in range(20):
        work(np.ones(1 << 20))
    print(suture.get_num_threads() > 1, bool(workers()), flush=True)
"""


@pytest.fixture(autouse=True)
def no_count_in_the_environment(monkeypatch):
    for name in "SUTURE", "OMP", "OPENBLAS", "MKL":
        monkeypatch.delenv(f"{name}_NUM_THREADS", raising=False)


def shown(source, **environment):
    done = run_python(SHOW + source, **environment)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_limit_on_blas_holds_until_it_is_lifted_or_suture_has_its_own():
    pytest.importorskip("threadpoolctl")
    source = """
import threadpoolctl
for api in None, "blas":
    with threadpoolctl.threadpool_limits(1, api):
        show()
show()
suture.set_num_threads(2)
with threadpoolctl.threadpool_limits(1):
    show()
"""
    assert shown(source) == ["False False"] * 2 + ["True True"] * 2


def test_pytorchs_count_holds_in_threads_and_in_the_workers_of_a_data_loader():
    pytest.importorskip("torch")
    pytest.importorskip("threadpoolctl")
    source = """
suture.get_num_threads()
import threading, threadpoolctl, torch
torch.set_num_threads(1)
show()
thread = threading.Thread(target=show)
thread.start(), thread.join()
torch.set_num_threads(2)
with threadpoolctl.threadpool_limits(1, "openmp"):
    show()
show()
list(torch.utils.data.DataLoader([0], num_workers=1, collate_fn=lambda _: show()))
"""
    assert shown(source) == ["False False"] * 3 + ["True True", "False False"]


def test_workers_use_all_cores_when_openmp_binds_the_main_thread():
    pytest.importorskip("torch")
    source = """
cores = os.sched_getaffinity(0)
import torch
show()
with suture.Queue() as queue:
    of_queue = queue.submit(os.sched_getaffinity, 0).result()
print(os.sched_getaffinity(0) < cores, of_queue == cores, all(os.sched_getaffinity(x) == cores for x in workers()))
"""
    assert shown(source, OMP_PROC_BIND="true") == ["True True", "True True True"]
