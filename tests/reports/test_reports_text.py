"""The text report and the diagnostics of exceptions, on every kind of source."""

import dataclasses
import io
import linecache
import os
import pickle
import re
import runpy
import subprocess
import sys
import textwrap
import zipfile

import numpy as np
import pytest

import suture
from suture.reports import wants_color
from tests.support.arrays import vec
from tests.support.compiling import compile_always, line_of
from tests.support.processes import run_python

ESCAPES = re.compile(r"\x1b\[[\d;]+m")
PROGRAM = """\
def inner(x):
    y = x + 1
    print(y)
    return y * 2


def f(x):
    return inner(x) - inner(x)
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Writes a file in a new working folder, and gives its function `f`."""
    monkeypatch.chdir(tmp_path)

    def load(source, name="program.py"):
        (tmp_path / name).write_bytes(source if isinstance(source, bytes) else source.encode())
        return runpy.run_path(name)["f"]

    yield load
    linecache.clearcache()


def only_break(fn, *args):
    [item] = suture.explain(fn)(vec(), *args).breaks
    return item


def quote_of(item):
    """The quoted line and its carets, without their margin."""
    return [line.partition("| ")[2] for line in item.diagnostic().splitlines()[2:4]]


def test_a_side_exit_names_its_line(load):
    f = load("def f(x):\n    for i in range(1000):\n        x[0] += 1\n        x[1] = i * 2**60\n")
    report = suture.explain(f)(vec())
    assert [at.lineno for at in report.regions[0].exited_at] == [4]
    assert "after a failed check, interpreted from program.py:4:" in str(report)


def test_a_mode_that_stops_every_operation_is_one_break(load):
    f = load("import numpy as np\ndef f(x):\n    y = x + 1\n    y = y * 2\n    return 1 / y\n")
    with np.errstate(divide="raise"):
        item = only_break(f)
    assert (item.code, item.lineno, item.count) == ("B012", 3, 3)


def test_a_break_reads_like_a_compilers_diagnostic(load):
    assert only_break(load(PROGRAM)).diagnostic() == textwrap.dedent(f"""\
        break[B003]: `print` is code that suture has no model of.
         --> program.py:3:5 in inner, 2 times
        3 |     print(y)
          |     ^^^^^^^^
          = called from program.py:8:12 in f
        8 |     return inner(x) - inner(x)
          |            --------
          = hint: {suture.codes.lookup("B003").hint}""")


def test_a_report_has_settings_outcome_breaks_and_regions(load):
    report = suture.explain(suture.compile(load(PROGRAM), dynamic=True))(vec())
    head, graph_break, *regions = str(report).split("\n\n")
    assert re.fullmatch(r"3 regions, 1 break\nsettings: .*dynamic=True.*cpu=\S+\noutcome: returned ndarray", head)
    assert graph_break == report.breaks[0].diagnostic()
    assert regions[2].startswith("region 3: 1 native kernel\n --> program.py:4 in inner\n  = lines: 4, 8\n")
    assert re.search(r"= time: 1 run in [\d.]+ m?s, compiled in [\d.]+ m?s$", regions[2])


def test_library_calls_and_the_origin_of_a_value_are_shown(load):
    report = suture.explain(load(PROGRAM))(vec())
    origin = suture.Location("program.py", 2, -1, "", source="    y = x + 1")
    report.breaks[0] = dataclasses.replace(report.breaks[0], origin=origin)
    report.regions[0] = dataclasses.replace(report.regions[0], library_calls=["np.sort", "np.fft.fft"])
    assert "  = the value is computed at program.py:2\n2 |     y = x + 1\n  = called from" in str(report)
    assert "region 1: 1 native kernel, 2 library calls\n" in str(report)
    assert "  = library calls: np.sort, np.fft.fft\n" in str(report)


def test_the_exception_is_the_reports_record():
    def f(x, step):
        return step(x + 1)

    strict = suture.compile(f, fullgraph=True)
    for step in (print, print, input):
        with pytest.raises(suture.GraphBreakError, match=step.__name__) as caught:
            strict(vec(), step)
        error, [item] = pickle.loads(pickle.dumps(caught.value)), suture.report(strict).breaks
        assert (error.record, str(error)) == (item, item.diagnostic())
        assert {name: getattr(error, name) for name in vars(item)} == vars(item)


def test_explain_and_fullgraph_agree(load):
    f = load(PROGRAM)
    with pytest.raises(suture.GraphBreakError) as caught:
        suture.compile(f, fullgraph=True)(vec())
    assert caught.value.record == dataclasses.replace(only_break(f), count=1)


def test_the_recompile_limit_is_one_record_with_the_exceptions_words():
    f = compile_always(lambda x: x + 1, fullgraph=True, dynamic=False, options={"recompile_limit": 2})
    f(vec(2)), f(vec(3))
    for size in (4, 5):
        with pytest.raises(suture.RecompileLimitError, match=rf"== 3 \(now {size}\)") as caught:
            f(vec(size))
        [fallback] = suture.report(f).fallbacks
        assert (fallback.code, fallback.diagnostic()) == ("E001", str(caught.value))
    text = str(suture.report(f))
    assert fallback.diagnostic() in text
    assert "recompile: a guard failed: x.shape[0] == 2 (now 3)\n" in text


def test_a_callable_that_is_itself_a_break_falls_back_with_that_code():
    suture.compile(print)(vec())
    report = suture.report()
    assert [(item.code, item.filename) for item in report.breaks + report.fallbacks] == [("B003", "<native>")] * 2
    assert " --> <native>:0 in print, once\n  = hint: " in str(report)


def test_an_error_of_an_explained_call_is_its_outcome():
    def f(x):
        print(x + 1)
        raise ValueError("two\nlines\x1b[2J")

    report = suture.explain(f)(vec())
    assert report.outcome == suture.Outcome("raised", "ValueError", "two\nlines\x1b[2J")
    assert repr(report) == "<Report: 1 region, 1 break; raised ValueError>"
    assert "outcome: raised ValueError: two\n  lines\\x1b[2J\n" in str(report)
    assert suture.report().outcome is None
    with pytest.raises(SystemExit):
        suture.explain(sys.exit)(3)


def test_a_deep_stack_is_folded(load):
    recursive = load("def f(x, n):\n    return f(x + 1, n - 1) if n else print(x)\n")
    assert "called from program.py:2:12 in f, 30 deep\n" in only_break(recursive, 30).diagnostic()
    chain = "".join(f"def g{i}(x): return g{i + 1}(x + 1)\n" for i in range(20)) + "g20 = print\nf = g0\n"
    callers = re.findall(r"called from (?:\S+ in )?(.*)", only_break(load(chain, "chain.py")).diagnostic())
    assert callers == ["g18", "g17", "g16", "g15", "g14", "13 more places", "g0"]


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_colour_is_for_terminals_and_changes_no_word(load, monkeypatch):
    report = suture.explain(load(PROGRAM))(vec())
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "")
    closed = io.StringIO()
    closed.close()
    assert [wants_color(stream) for stream in (Terminal(), io.StringIO(), closed, None)] == [True, False, False, False]
    monkeypatch.setattr(sys, "stdout", Terminal())
    assert report.to_text() == report.to_text(color=True) != str(report)
    assert ESCAPES.sub("", report.to_text()) == str(report) == report.to_text(color=False)
    monkeypatch.setenv("NO_COLOR", "1")
    assert report.to_text() == str(report)


@pytest.mark.parametrize(
    ("line", "shown", "indent", "carets"),
    [
        (" é = 'ü'; print(é)", None, 10, 8),
        (" 名前 = '值'; print(名前)", None, 14, 11),
        (" s = 'e\u0301😀'; print(s)", None, 12, 8),
        ("\tif x is not None:\tprint(x)", "    if x is not None:    print(x)", 25, 8),
        (" s = '\x1b[2J\u202e'; print(s)", " s = '\\x1b[2J\\u202e'; print(s)", 22, 8),
        (" print(x,\n  1)", " print(x,", 1, 8),
        (f" s = '{'a' * 500}'; print(s)", f"...{'a' * 97}'; print(s)", 103, 8),
    ],
    ids=["accents", "wide", "combining", "tabs", "controls", "two-lines", "long"],
)
def test_carets_stand_under_the_step(load, line, shown, indent, carets):
    item = only_break(load(f"def f(x):\n{line}\n"))
    assert quote_of(item) == [shown or line, " " * indent + "^" * carets]
    assert item.source.encode()[item.column :].startswith(b"print(")
    assert f"program.py:2:{line.index('print') + 1} in f" in item.diagnostic()


ONE_LINE = "def f(x): é = 1; print(x)\n"


@pytest.mark.parametrize(
    "data",
    [
        ONE_LINE.encode("utf-8-sig"),
        ("\n" + ONE_LINE).replace("\n", "\r\n").encode(),
        ("# coding: latin-1\n" + ONE_LINE).encode("latin-1"),
        ("\x0c\n# \u2028\n" + ONE_LINE).rstrip().encode(),
    ],
    ids=["bom", "crlf", "coding", "other-line-breaks"],
)
def test_source_is_read_as_python_reads_it(load, data):
    assert quote_of(only_break(load(data))) == [ONE_LINE.rstrip(), " " * 17 + "^" * 8]


@pytest.mark.parametrize(("name", "shown"), [("résumé 程序.py", "résumé 程序.py"), (b"\xff\n.py", "\\udcff\\n.py")])
def test_any_path_is_kept_and_can_be_printed(load, name, shown):
    report = suture.explain(load(PROGRAM, os.fsdecode(name)))(vec())
    assert (report.breaks[0].filename, report.breaks[0].source) == (os.fsdecode(name), "    print(y)")
    assert report.regions[0].lines == {os.fsdecode(name): [2]}
    assert f"--> {shown}:3:5".encode() in str(report).encode()
    assert shown.encode() in report.to_html().encode()


@pytest.mark.parametrize(
    "changed", ["\n" + PROGRAM, PROGRAM.replace("print", "input"), PROGRAM[:20] + "(", "\0", None], ids=repr
)
def test_a_file_that_has_changed_is_not_quoted(load, tmp_path, changed):
    f = load(PROGRAM)
    path = tmp_path / "program.py"
    path.unlink() if changed is None else path.write_text(changed)
    report = suture.explain(f)(vec())
    assert (report.breaks[0].lineno, report.breaks[0].source) == (3, "")
    assert " --> program.py:3 in inner, 2 times\n  = called from" in str(report)
    assert "<mark>print" not in report.to_html() and "input" not in report.breaks[0].diagnostic()


def test_after_a_reload_only_the_new_code_is_quoted(load):
    compile_always(load(PROGRAM))(vec())
    before = suture.report()
    compile_always(load("# A new first line.\n" + PROGRAM))(vec())
    assert [(item.lineno, item.source) for item in suture.report().breaks] == [(3, ""), (4, "    print(y)")]
    assert before.breaks[0].source == "    print(y)"


@pytest.mark.parametrize("name", ["<string>", "<generated>", "missing.py", "", "."])
def test_code_without_a_file_has_a_place_but_no_quote(name):
    scope = {}
    exec(compile(PROGRAM, name, "exec"), scope)
    report = suture.explain(scope["f"])(vec())
    assert f" --> {name}:3 in inner, 2 times\n  = called from {name}:8 in f\n  = hint: " in str(report)
    assert "The source cannot be shown" in report.to_html()


def test_the_repl_quotes_what_it_remembers():
    typed = "import suture\ndef f(x):\n    print(x)\n\nprint(suture.explain(f)(1))\n"
    result = subprocess.run([sys.executable, "-i"], input=typed, capture_output=True, text=True, timeout=120)
    assert re.search(r"--> <stdin(-\d+)?>(-\d+)?:2(:5)? in f, once", result.stdout)
    assert ("2 |     print(x)" in result.stdout) == (sys.version_info >= (3, 13))


@pytest.mark.parametrize("name", ["<ipython-input-1-5d41402a>", "ipykernel_7/1234.py"])
def test_a_cell_of_a_notebook_is_quoted(name, monkeypatch):
    monkeypatch.setitem(linecache.cache, name, (len(PROGRAM), None, PROGRAM.splitlines(True), name))  # As IPython does.
    scope = {}
    exec(compile(PROGRAM, name, "exec"), scope)
    assert quote_of(only_break(scope["f"])) == ["    print(y)", "    ^^^^^^^^"]


def test_a_module_in_an_archive_is_quoted(tmp_path):
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.writestr("zipped.py", PROGRAM)
    result = run_python(f"""
        import sys
        sys.path.insert(0, {str(tmp_path / "app.zip")!r})
        import zipped
        print(suture.explain(zipped.f)(np.ones(2)))
    """)
    assert "3 |     print(y)\n" in result.stdout


def test_without_debug_ranges_lines_are_quoted_without_carets(tmp_path):
    script = tmp_path / "program.py"
    script.write_text(f"""{PROGRAM}
import numpy as np, suture
report = suture.explain(f)(np.ones(2))
print(report, report.breaks[0].column, "<mark>print(y)</mark>" in report.to_html())
""")
    command = [sys.executable, "-B", "-X", "no_debug_ranges", script]
    output = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert "program.py:3 in inner, 2 times\n3 |     print(y)\n  = called from" in output
    assert output.endswith(" -1 True\n")


def test_two_breaks_on_one_line_are_told_apart():
    def f(x):
        return print(x + 1), print(x + 2)

    breaks = suture.explain(f)(vec()).breaks
    assert [item.stack[-1].split()[1] for item in breaks] == ["print(x + 1)", "print(x + 2)"]
    assert {(item.lineno, item.end_lineno) for item in breaks} == {(line_of(f, 1), line_of(f, 1))}


def test_importing_suture_loads_no_renderer():
    assert (
        run_python("import sys; print([name for name in sys.modules if 'suture._report.render' in name])").stdout
        == "[]\n"
    )
