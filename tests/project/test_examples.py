"""The examples that need nothing from the network run, and say that suture did the work."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(name, *args):
    child = subprocess.run([sys.executable, EXAMPLES / name, *args], capture_output=True, text=True, timeout=600)
    assert child.returncode == 0, child.stderr
    return child.stdout


def test_a_backend_writes_one_numpy_function_for_all_sizes():
    output = run("custom_backend.py")
    assert (output.count("def run("), output.count("same as NumPy: True")) == (1, 2)


def test_a_classifier_is_pipelined_by_layer_and_by_kernel():
    pytest.importorskip("torch")
    output = run("pipeline.py", "10")
    assert output.count("same scores as eager: True") == output.count("10 frames") == 2
    assert len(re.findall(r"^stage \d+ .*\[\d+:\d+\]", output, re.MULTILINE)) >= 2


def test_a_gpt_learns_as_it_does_uncompiled():
    pytest.importorskip("torch")
    output = run("training.py", "40")
    losses = [float(loss) for loss in re.findall(r"^ *\d+ +[\d.]+ +([\d.]+)$", output, re.MULTILINE)]
    assert losses[-1] < 0.7 * losses[0]
    assert float(re.search("largest difference: (.*)", output)[1]) < 1e-2
    assert re.search("ran 40 times as one region, with [1-9]", output)


def test_dask_workers_run_compiled_code_on_one_thread_each(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.delenv("SUTURE_NUM_THREADS", raising=False)
    output = run("dask_cluster.py")
    runs = re.findall(r"threads: 1, compiled runs: (\d+)", output)
    assert len(runs) == 2 and sum(map(int, runs)) == 16
    assert "same as NumPy: True" in output


def test_a_model_of_7b_parameters_passes_the_gate_without_memory_for_them():
    pytest.importorskip("transformers")
    command = [sys.executable, "-m", "suture", "check", EXAMPLES / "check_on_meta.py"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "6,738,415,616 parameters" in output and "1 region, 0 breaks" in output
    assert int(re.search(r"peak memory: (\d+) MiB", output)[1]) < 4096
