"""The benchmark's programs compile whole and give the plain answers, and its bookkeeping is right.

No test asserts anything about a measured time.
"""

import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import suture
from benchmarks import peaks
from benchmarks.answers import CHECKS, check_arrays
from benchmarks.errors import BenchmarkError
from benchmarks.measure import Conditions, measure
from benchmarks.peers import BASELINE, peers_of
from benchmarks.reporting.page import BLOCK, update_docs
from benchmarks.reporting.summary import summarise
from benchmarks.results import Measurement, Peak, Results
from benchmarks.selection import Selection, choose_workloads
from benchmarks.worker import Worker
from benchmarks.workloads import Extra, Kind, Suite, Work, all_workloads

ROOT = Path(__file__).parents[2]
PROGRAMS = {name: workload for name, workload in all_workloads().items() if workload.kind in (Kind.ARRAY, Kind.SCALAR)}
QUICK = "--seconds", "0.1", "--no-peaks"


@pytest.mark.parametrize("dynamic", [None, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_program_is_one_region_with_numpys_answer(name, dynamic):
    workload = PROGRAMS[name]
    program = workload.build()
    compiled = suture.compile(program.function, fullgraph=True, dynamic=dynamic)
    args, plain_args = program.arguments(**workload.small), program.arguments(**workload.small)
    check_arrays(compiled(*args), program.function(*plain_args), workload.tolerance)
    check_arrays(args, plain_args, workload.tolerance)
    assert [(region.runs, region.side_exits) for region in suture.report(compiled).regions] == [(1, 0)]


@pytest.mark.parametrize("name", [name for name, each in all_workloads().items() if each.kind == Kind.EVERYDAY])
def test_everyday_loop_stays_native_with_the_plain_answer(name):
    workload = all_workloads()[name]
    program = workload.build()
    compiled = suture.compile(program.function)
    with program.mode():
        got, want = (program.step(each)(*program.arguments(**workload.small)) for each in (compiled, program.function))
    check_arrays(got, want, workload.tolerance)
    report = suture.report(compiled)
    assert [each.code for each in report.breaks] == (["B003"] if name == "solver_with_progress" else [])
    assert 1 <= sum(region.runs for region in report.regions) <= 4
    assert not any(region.side_exits for region in report.regions)


@pytest.mark.parametrize("name", PROGRAMS)
def test_only_declared_writes_reach_the_arguments(name):
    workload = PROGRAMS[name]
    program = workload.build()
    args = program.arguments(**workload.small)
    assert (program.function(*args) is args[0]) == workload.in_place
    check_arrays(args[workload.in_place :], program.arguments(**workload.small)[workload.in_place :], 0)


def test_peak_memory_sees_scratch_that_an_earlier_call_left_behind():
    # In a new process, as in the benchmark: after many tests, a thread's arena has pages that `malloc_trim` leaves.
    program = """if True:
        import suture
        from benchmarks.memory import peak_bytes
        from benchmarks.workloads import all_workloads
        program = all_workloads()["jacobi_3d"].build()
        compiled, args = suture.compile(program.function, fullgraph=True), program.arguments(size=80)
        compiled(*args)
        print(peak_bytes(compiled, args) / args[0].nbytes)
    """
    arrays = float(subprocess.check_output([sys.executable, "-c", program], cwd=ROOT))
    assert 1.8 < arrays < 6  # The result and the second buffer, at least.


# The worker


@pytest.mark.parametrize("suite", Suite)
def test_each_suites_check_refuses_a_wrong_value_or_dtype(suite):
    convert = np.asarray if suite in (Suite.NUMPY, Suite.SCALING) else pytest.importorskip("torch").tensor
    right = np.ones(3, np.float32)
    CHECKS[suite]([convert(right)], [convert(right)], 1e-3)
    for wrong in right + 0.01, right.astype(np.float64):
        with pytest.raises(AssertionError):
            CHECKS[suite]([convert(wrong)], [convert(right)], 1e-3)


def test_a_tensor_workload_is_checked_against_eager_which_counts_its_work(tmp_path):
    torch = pytest.importorskip("torch")
    with torch.random.fork_rng():
        eager, compiled = (
            Worker(all_workloads()["linear_one_row"], p, tmp_path / "answer") for p in ("eager", "suture")
        )
    with eager.program.mode():
        eager.first_call()
        compiled.first_call()
        assert compiled.verify().endswith("threads")
        assert Work(**eager.count_work()) == Work(4 * (768 * 3072 + 768 + 2 * 3072), 2 * 768 * 3072, "float32")
        compiled.program.function.bias += 1
        with pytest.raises(AssertionError, match="not close"):
            compiled.verify()


# Results


def results_of(workload="softmax", **seconds):
    return Results(measurements={(workload, peer): Measurement(1, True, s, s) for peer, s in seconds.items()})


def test_saved_peers_merge_with_a_later_run_of_suture():
    saved = results_of(numpy=8e-3, suture=1.0, jax=3e-3, inductor=2e-3)
    saved.add_peaks(
        [Peak("bytes", 2**20, 2**23 / 5e-4, ""), Peak("bytes", 2**28, 1, ""), Peak("float32", 0, np.inf, "")]
    )
    merged = Results.from_json(saved.to_json())
    merged.merge(results_of(suture=1e-3))
    assert "| softmax | 8.00x | 2.00x | inductor | 50% of bandwidth |" in summarise(merged, markdown=True)


def full_results():
    """suture takes half the time of every other peer."""
    results = Results(["A CPU, load average 0.0 at the start"], dict.fromkeys(["numpy", "numba", "jax", "torch"], "1"))
    for name, workload in all_workloads().items():
        for peer_name, peer in peers_of(workload).items():
            seconds = 1 if peer_name == "suture" else 2
            extras = dict.fromkeys({workload.kind.extra} & set(peer.extras), 0.5)
            results.measurements[name, peer_name] = Measurement(seconds, True, seconds, seconds, "", extras, Work(1, 2))
    return results


def test_one_file_holds_the_results_of_every_suite():
    results = full_results()
    results.failures["bert", "inductor"] = "wrong"
    del results.measurements["bert", "inductor"]
    assert Results.from_json(results.to_json()) == results


def test_targets_of_every_suite_get_a_verdict():
    lines = summarise(full_results()).splitlines()
    assert "met     arrays at least 1.50x the fastest peer, as a geometric mean (19 measured): 2.00x" in lines
    assert "MISSED  blocks at least 2.50x the fastest peer, as a geometric mean (7 measured): 2.00x" in lines
    assert "MISSED  warm guards under 100 µs outside the graph (1 measured): guards 500 ms" in lines
    assert "met     pipelines reach 90% of their prediction (2 measured): at worst pipeline_of_layers 400%" in lines


def test_repeats_keep_the_best_times_but_no_first_call_from_a_warm_cache():
    first = Measurement(5, True, 2, 2, extras={Extra.PEAK_BYTES: 1})
    assert first.with_repeat(Measurement(4, True, 3, 3)) == dataclasses.replace(first, first_call_seconds=4)
    assert first.with_repeat(Measurement(1, False, 1, 1)) == Measurement(5, True, 1, 1)


def test_a_failure_in_one_repeat_stands():
    results = Results(failures={("softmax", "suture"): "wrong"})
    results.add_repeat(results_of(numpy=1, suture=1))
    assert list(results.measurements) == [("softmax", "numpy")]
    assert "every program compiles and is right: softmax failed on suture" in summarise(results)


def test_a_race_has_a_mean_for_each_kind_over_what_both_builds_ran():
    results = results_of("softmax", suture=1, baseline=2)
    results.merge(results_of("nbody", suture=1, baseline=8))
    results.merge(results_of("kmeans", suture=100))
    results.merge(results_of("bert", suture=3, baseline=2))
    race = summarise(results, markdown=True).partition("Against the baseline")[2]
    assert "| nbody | 8 s | 1 s | 0.125 |" in race
    assert "| arrays: geometric mean |  |  | 0.250 |" in race
    assert "| models: geometric mean |  |  | 1.500 |" in race


def test_a_full_run_rewrites_the_figures_in_the_docs_and_nothing_else(tmp_path):
    page = Path(shutil.copy(ROOT / "docs/performance.md", tmp_path))
    before = page.read_text("utf-8")
    with pytest.raises(BenchmarkError, match="need a full run"):
        update_docs(results_of(suture=1), tmp_path)
    update_docs(full_results(), tmp_path)
    after = page.read_text("utf-8")
    assert "| 9 models | 2.00x | 2.00x | 2.00x |" in after
    assert BLOCK.sub("", after) == BLOCK.sub("", before)
    assert ">bert<" in (tmp_path / "performance.svg").read_text("utf-8")


# Peaks


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_streaming_loop_moves_the_bytes_that_it_counts():
    core = peaks.Core(min(os.sched_getaffinity(0)), 4096)
    [probe, *_] = (probe for probe in peaks.probes(peaks.compile_loops()) if probe.description.endswith("copy"))
    work, _ = peaks.burst(dataclasses.replace(probe, working_set=4096, passes=3), [core])
    core.thread.shutdown()
    assert work == 3 * 4096
    assert np.count_nonzero(core.memory != 1) == 4096 // 2


def test_a_missing_c_compiler_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("CC", str(tmp_path / "absent"))
    with pytest.raises(BenchmarkError, match=r"absent cannot compile peaks\.c .* --no-peaks"):
        peaks.measure_peaks()


# The command


def test_suites_kinds_and_names_add_up():
    chosen = choose_workloads(["pipeline"], ["decoding"], ["nbody"])
    assert [w.name for w in chosen] == ["nbody", "gpt2_token", "llama_token", "pipeline_of_layers", "pipeline_cut"]


def test_a_missing_package_leaves_out_only_what_needs_it():
    selection = Selection.of(choose_workloads([], [], ["nbody", "gelu"]), ["suture", "inductor"], races=False)
    assert [(w.name, peers) for w, peers in selection.without(["torch"]).entries] == [("nbody", ["numpy", "suture"])]


@pytest.fixture
def bench(tmp_path):
    """Runs the command where importing any optional package fails, in its workers too."""
    for package in "torch", "transformers", "numba", "jax":
        (tmp_path / f"{package}.py").write_text(f"raise SystemExit('{package} was imported')")
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(Path(suture.__file__).parent.parent)])}

    def run(*args):
        command = [sys.executable, "-m", "benchmarks", *map(str, args)]
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, encoding="utf-8")

    return run


@pytest.mark.parametrize(
    ("arguments", "packages"),
    [
        ("", "jax numba scipy torch transformers"),
        ("--suites numpy scaling --peers suture,suture-dynamic", ""),
        ("--kinds scalar-loops", "jax numba scipy"),
        ("--workloads gelu", "torch"),
        ("--workloads bert --peers suture", "torch transformers"),
        ("--suites numpy --against other", ""),
        ("--merge saved.json --no-run", ""),
        ("--help", ""),
    ],
)
def test_the_packages_of_a_command_line_are_listed_without_importing_them(bench, arguments, packages):
    done = bench("--packages", *arguments.split())
    assert (done.returncode, done.stdout.split()) == (0, packages.split())


def test_numpy_workloads_run_without_optional_packages(bench, tmp_path):
    done = bench("--workloads", "tiny_call", "--peers", "suture", "--json", tmp_path / "saved.json", *QUICK)
    assert done.returncode == 0, done.stderr
    saved = Results.from_json((tmp_path / "saved.json").read_text())
    assert list(saved.measurements) == [("tiny_call", "numpy"), ("tiny_call", "suture")]


def test_a_race_runs_the_other_checkouts_code(bench, tmp_path):
    package = tmp_path / "other/python/suture"
    shutil.copytree(Path(suture.__file__).parent, package, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    (package / Path(suture._core.__file__).name).symlink_to(suture._core.__file__)
    with (package / "__init__.py").open("a") as source:
        source.write("\nget_num_threads = lambda: 'its own'\n")
    done = bench("--workloads", "tiny_call", "--against", tmp_path / "other", "--json", tmp_path / "race.json", *QUICK)
    assert done.returncode == 0, done.stderr
    saved = Results.from_json((tmp_path / "race.json").read_text()).measurements
    assert {peer: m.setup == "its own threads" for (_, peer), m in saved.items()} == {"suture": False, BASELINE: True}
    assert not list(package.rglob("__pycache__"))


def test_a_baseline_that_imports_suture_from_elsewhere_fails(tmp_path):
    results = measure(all_workloads()["tiny_call"], [BASELINE], Conditions(0.1, baseline=tmp_path))
    assert f"not from the build in {tmp_path}" in results.failures["tiny_call", BASELINE]
    assert not results.measurements


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--kinds nothing", "unknown: nothing (known: arrays,"),
        ("--seconds 0", "invalid positive float value: '0'"),
        ("--json {}/absent/saved.json", "is not a file in a folder that exists"),
        ("--merge {}/other.json", "other.json: it does not hold benchmark results"),
        ("--merge {}/absent.json", "No such file"),
        ("--workloads tiny_call --against {}", "is not a checkout of suture"),
        ("--workloads tiny_call --against {}/unbuilt", "is missing: run `./dev build _core`"),
    ],
)
def test_bad_input_is_named(bench, tmp_path, arguments, message):
    (tmp_path / "other.json").write_text("[]")
    (tmp_path / "unbuilt/python/suture").mkdir(parents=True)
    (tmp_path / "unbuilt/python/suture/__init__.py").touch()
    done = bench(*(argument.format(tmp_path) for argument in arguments.split()))
    assert done.returncode == 2
    assert message in done.stderr
