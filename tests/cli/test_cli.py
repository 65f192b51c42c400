"""The `suture` command, on scripts that run in processes of their own."""

import functools
import json
import os
import pickle
import shlex
import signal
import stat
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pytest

import suture
from suture import codes
from tests.support.command_line import run_command, write

ROOT = Path(__file__).parents[2]
CLEAN = "suture.compile(lambda x: x + 1)(np.ones(3))\n"
ONE_BREAK = "suture.compile(lambda x: (x + 1).tolist())(np.ones(3))\n"


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return functools.partial(run_command, capfd)


def test_check_warns_of_a_region_that_never_finishes(command):
    write(
        "main.py",
        """
        @suture.compile
        def f(x):
            for i in range(1000):
                x[0] = i * 2**60

        f(np.ones(2))
        """,
    )
    result = command("check", "main.py")
    assert result.status == 0
    assert "main.py:4: every run of a region failed a check" in result.out + result.err


def test_check_lists_every_break_whatever_the_settings(command, monkeypatch):
    monkeypatch.setenv("SUTURE_FULLGRAPH", "1")
    write(
        "main.py",
        """
        @suture.compile(fullgraph=True)
        def inner(x):
            return (x * 2).tolist()

        @suture.compile(fullgraph=True)
        def outer(x):
            y = x + 1
            if y.sum() > 0:
                inner(y)

        @suture.compile(options={"back_off": True})
        def unprofitable(is_last):
            suture.graph_break()
            if is_last:
                print("met only after back-off would have set in")

        outer(np.ones(2))
        for turn in range(1000):
            unprofitable(turn == 999)
        """,
    )
    status, out, _ = command("check", "main.py")
    assert status == 1
    assert [f"main.py:{line}:" in out for line in (4, 9, 16)] == [True] * 3
    assert "declared: " in out and "main.py:14: B001" in out
    assert "3 findings, 1 declared break" in out.splitlines()[-1]


def test_declared_breaks_pass(command):
    write(
        "main.py",
        """
        log = suture.disable(lambda x: x)
        suture.compile(lambda x: log(x + 1) * 2)(np.ones(3))
        raise SystemExit(0)
        """,
    )
    status, out, err = command("check", "main.py")
    assert (status, err) == (0, "")
    assert out.endswith("suture check passed: 2 regions, 0 findings, 1 declared break\n")


def test_the_recompile_limit_fails_even_after_an_update(command):
    write(
        "main.py",
        """
        f = suture.compile(lambda x: x + 1, fullgraph=True, options={"recompile_limit": 1})
        f(np.ones(3)), f(np.ones(3, int))
        """,
    )
    status, out, _ = command("check", "--baseline", "known.json", "--update", "main.py")
    assert (status, "E001" in out, "int64" in out) == (1, True, True)


@pytest.mark.parametrize(
    ("source", "disable", "cause"),
    [("print('no import')", "0", "no function under"), ("import numpy as np, suture\n" + CLEAN, "1", "SUTURE_DISABLE")],
    ids=["never imported", "disabled"],
)
def test_compiling_nothing_fails_and_keeps_the_baseline(command, monkeypatch, source, disable, cause):
    monkeypatch.setenv("SUTURE_DISABLE", disable)
    write("main.py", source, header="")
    old = (ROOT / "examples/ci/suture-baseline.json").read_bytes()
    Path("known.json").write_bytes(old)
    status, out, _ = command("check", "--baseline", "known.json", "--update", "main.py")
    assert (status, Path("known.json").read_bytes()) == (1, old)
    assert f"Nothing was compiled: {cause}" in out


def test_a_failing_script_has_its_own_traceback_and_keeps_the_baseline(command):
    write("main.py", "@suture.compile\ndef f(x):\n    return (x + 1).reshape(7)\n\nf(np.ones(3))\n")
    Path("known.json").write_text("")
    plain = subprocess.run([sys.executable, "main.py"], capture_output=True, text=True)
    status, out, err = command("check", "--baseline", "known.json", "--update", "--format", "sarif", "main.py")
    assert (status, out, err) == (2, "", plain.stderr + "suture: error: main.py failed with exit status 1\n")
    assert "ValueError" in err and os.path.dirname(suture.__file__) not in err
    assert (Path("known.json").read_text(), sorted(os.listdir())) == ("", ["known.json", "main.py"])


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        ("raise SystemExit(3)", 2, "failed with exit status 3"),
        ("def (", 2, "SyntaxError"),
        ("import os; os.kill(os.getpid(), 9)", 2, "ended by signal 9"),
        ("import os, suture; os._exit(0)", 2, "os._exit"),
        ("raise KeyboardInterrupt", 130, "KeyboardInterrupt"),
    ],
)
def test_other_endings_are_no_verdict(command, source, status, message):
    write("main.py", source, header="")
    result = command("check", "main.py")
    assert (result.status, result.out) == (status, "")
    assert message in result.err


DESCRIBE_SELF = """
    import json, pickle, sys

    class Point:
        pass

    assert type(pickle.loads(pickle.dumps(Point()))) is Point
    facts = sys.argv, sys.path, __name__, __file__, __package__, "numpy" in sys.modules, sys.stdin.read()
    print(json.dumps(facts))
"""


@pytest.mark.parametrize("target", [["app/tool.py"], ["-m", "app.tool"], ["-mapp"], ["app"]], ids=" ".join)
def test_a_script_sees_what_python_shows_it(command, target):
    for name in ("app/tool.py", "app/__main__.py"):
        write(name, DESCRIBE_SELF, header="")
    words = [*target, "--format", "-m", "--", "-h", "é b"]
    plain = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=True)
    assert command("explain", "-o", "report.txt", *words) == (0, plain.stdout, "")
    assert "0 regions" in Path("report.txt").read_text()


def test_a_report_covers_the_whole_life_of_the_process(command):
    write(
        "main.py",
        """
        import atexit, os, subprocess, sys, threading

        def work(x):
            return (x + 1).tolist()

        def after_the_main_thread():
            threading.main_thread().join()
            suture.compile(lambda x: x - 1)(np.ones(3))

        for _ in range(2):
            suture.compile(work)(np.ones(3))
            assert len(suture.report().regions) == 1
            suture.reset()
        threading.Thread(target=after_the_main_thread).start()
        atexit.register(lambda: print("at exit", suture.compile(lambda x: x * 2)(np.ones(1))))
        os.chdir("/")
        os.write(1, b"from a descriptor")
        subprocess.run([sys.executable, "-c", "import suture; print('child', suture._compile.OVERRIDES)"])
        """,
    )
    status, out, err = command("explain", "--format", "json", "main.py")
    report = json.loads(out)
    assert (status, err) == (0, "from a descriptorchild {}\nat exit [2.]\n")
    assert [region["lineno"] for region in report["regions"]] == [4, 4, 9, 16]
    assert [(item["count"], item["source"]) for item in report["breaks"]] == [(2, "    return (x + 1).tolist()")]
    assert (report["settings"]["fullgraph"], report["settings"]["back_off"]) == (False, False)


def test_explain_reports_what_came_before_a_failure(command):
    write("main.py", ONE_BREAK + "print('output')\n1 / 0")
    status, out, err = command("explain", "-o", "report.HTML", "main.py")
    assert (status, out, "ZeroDivisionError" in err) == (2, "output\n", True)
    page = Path("report.HTML").read_text(encoding="utf-8")
    assert page.lower().startswith("<!doctype html>") and "tolist" in page


def test_a_baseline_moves_with_its_checkout(command, monkeypatch):
    write("first/app/maths/__init__.py", "def f(x):\n    return (x + 1).tolist()\n")
    write("first/app/main.py", "import maths\nsuture.compile(maths.f)(np.ones(3))\n")
    Path("first/known.json").write_text('{"format": "suture-baseline",\n<<<<<<< HEAD\n')
    Path("first/known.json").chmod(0o640)
    assert command("check", "--baseline", "first/known.json", "--update", "first/app/main.py").status == 0
    assert stat.S_IMODE(os.stat("first/known.json").st_mode) == 0o640
    assert json.loads(Path("first/known.json").read_text())["breaks"][0]["file"] == "maths/__init__.py"

    os.rename("first", "sécond copy")
    monkeypatch.chdir("sécond copy/app")
    status, out, _ = command("check", "--baseline=../known.json", "-m", "main")
    assert (status, out.endswith("0 findings, 1 break in the baseline\n"), "stale" in out) == (0, True, False)


def test_names_are_the_same_under_an_ascii_locale(command, monkeypatch):
    write("données.py", ONE_BREAK)
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    assert command("check", "--format", "github", "données.py").out.startswith("::error file=données.py,line=2,")
    assert command("check", "--baseline", "known.json", "--update", "données.py").status == 0
    assert '"file": "données.py"' in Path("known.json").read_text(encoding="utf-8")


def test_a_pickle_keeps_its_own_settings_and_obeys_the_environment(monkeypatch):
    monkeypatch.setenv("SUTURE_FULLGRAPH", "1")
    pickled = pickle.dumps(suture.compile(np.ndarray.tolist))
    with pytest.raises(suture.GraphBreakError):
        pickle.loads(pickled)(np.ones(1))
    monkeypatch.delenv("SUTURE_FULLGRAPH")
    assert pickle.loads(pickled)(np.ones(1)) == [1]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 2)])
def test_signals_reach_the_script(tmp_path, number, status):
    naps = "for _ in range(1000): time.sleep(0.1)"  # One long sleep would miss a signal that came just before it.
    script = write(tmp_path / "main.py", f"import time\nprint('ready', flush=True)\n{naps}", header="")
    words = [sys.executable, "-m", "suture", "check", script]
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's `&` would have it ignored.
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        signal.signal(signal.SIGINT, previous)
        assert process.stdout.readline() == b"ready\n"
        process.send_signal(number)
        process.communicate(timeout=60)  # It returns once the script, too, has closed the pipes.
    assert process.returncode == status


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "COMMAND"),
        ("check", "SCRIPT or -m MODULE is required"),
        ("explain -m", "SCRIPT or -m MODULE is required"),
        ("check --format html main.py", "invalid choice"),
        ("explain --update main.py", "unrecognized arguments: --update"),
        ("check --update main.py", "--update needs --baseline"),
        ("check absent.py", "there is no script absent.py"),
        ("check --baseline absent.json main.py", "there is no baseline absent.json"),
        ("check --baseline main.py --update main.py", "main.py is not a baseline"),
        ("check --baseline absent/known.json --update main.py", "there is no folder"),
        ("check --baseline new.json --update -o new.json main.py", "would overwrite new.json"),
        ("explain -o main.py main.py", "would overwrite main.py"),
        ("explain -o . main.py", "must name a file"),
        ("codes B999", "B001"),
    ],
)
def test_mistakes_are_refused_before_the_script_runs(command, words, message):
    script = write("main.py", "print('ran')")
    status, out, err = command(*words.split())
    assert (status, out, os.listdir()) == (2, "", ["main.py"])
    assert message in err and "print('ran')" in script.read_text()


def test_codes(command):
    assert [line.split()[0] for line in command("codes").out.splitlines()] == [item.code for item in codes.entries()]
    assert command("codes", "b006") == (0, codes.describe(codes.lookup("B006")) + "\n", "")


def test_the_development_environment_gets_the_entry_points(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    import link_checkout

    link_checkout.link(tmp_path, tmp_path)
    entry_points = next(iter(distributions(path=[str(tmp_path)]))).entry_points
    (plugin,) = entry_points.select(group="pytest11")
    assert [backend.name for backend in entry_points.select(group="torch_dynamo_backends")] == ["suture"]
    assert (plugin.group, plugin.name, callable(plugin.load().pytest_addoption)) == ("pytest11", "suture", True)

    # An ASCII terminal gets escapes.
    script = write(tmp_path / "données.py", ONE_BREAK)
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([tmp_path / "suture", "check", script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr, "donn\\xe9es.py:2" in done.stdout) == (1, "", True)


def test_the_example_workflow_passes(command, monkeypatch):
    monkeypatch.chdir(ROOT / "examples/ci")
    (line,) = [line for line in Path("workflow.yml").read_text().splitlines() if "run: suture check" in line]
    status, out, _ = command(*shlex.split(line)[2:])
    assert status == 0
    assert out.startswith("suture check passed") and out.endswith("1 break in the baseline\n")
