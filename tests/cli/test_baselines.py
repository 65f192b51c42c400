"""What a baseline accepts, and how its file is read and written."""

import codecs
import json
import os
import unicodedata
from pathlib import Path

import pytest

from suture._cli import CommandError, baseline
from suture._cli.statements import Statements
from suture._cli.verdict import judge
from suture._records import Location
from tests.support.command_line import survey, write

# Users have files like this one, so it must never change.
VERSION_1 = """{
  "format": "suture-baseline",
  "version": 1,
  "breaks": [
    {"file": "main.py", "function": "Model.step", "code": "B003", "source": "print(\\"étape #\\", 1)", "count": 1},
    {"file": "main.py", "function": "Model.step", "code": "B006", "source": "if y.sum() > 0:", "count": 1}
  ]
}
"""
PROGRAM = """
    class Model:
        @suture.compile
        def step(self, x):
            y = x + 1
            print("étape #", 1)
            if y.sum() > 0:
                self.doubled = y = y * 2
            return y

    Model().step(np.ones(3))
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(data):
    Path("known.json").write_bytes(data if isinstance(data, bytes) else data.encode())
    return baseline.load("known.json")


def verdict_on(source, known=VERSION_1):
    return judge(survey("main.py", source), load(known), "main.py")


def save(source, previous=()):
    baseline.save("known.json", baseline.of((site.entry for site in survey("main.py", source).sites), dict(previous)))
    return Path("known.json").read_text(encoding="utf-8")


def test_the_stored_format():
    assert save(PROGRAM) == VERSION_1
    assert json.loads(save("suture.compile(lambda x: (x + 1, suture.graph_break()))(np.ones(1))"))["breaks"] == []
    assert baseline.load("known.json") == {}


def test_an_entry_for_a_branch_that_compiles_fails_nothing():
    verdict = verdict_on(PROGRAM.replace("self.doubled = ", ""))
    assert (verdict.failures, len(verdict.accepted)) == ([], 1)


def test_entries_outlast_moving_and_reformatting():
    verdict = verdict_on(
        """
        if True:
          class Model:
            @suture.compile
            def step(self, x):
              ñ = y = x+1
              if (y.sum()  # A comment, with a ' in it.
                  > 0): self.tripled = y = y * 3
              ñ = "é"; print(
                'étape #',
                1,
              )
              return y

        Model().step(np.ones(3))
        """
    )
    assert (verdict.failures, verdict.warnings, len(verdict.accepted)) == ([], [], 2)


@pytest.mark.parametrize("separator", ["\n            ", "; "], ids=["next line", "same line"])
def test_a_second_equal_break_is_new(separator):
    statement = 'print("étape #", 1)'
    twice = PROGRAM.replace(statement, statement + separator + statement)
    (failure,) = verdict_on(twice).failures
    assert "accepts 1 of the 2 equal statements" in failure.message

    repeated_by_a_merge = json.loads(VERSION_1)
    repeated_by_a_merge["breaks"] *= 2
    assert len(verdict_on(twice, json.dumps(repeated_by_a_merge)).failures) == 1
    assert verdict_on(twice, save(twice)).failures == []


@pytest.mark.parametrize(("old", "new", "stale"), [("> 0", "> 1", 1), ("Model", "Other", 2)])
def test_a_changed_break_is_new_and_its_entry_stale(old, new, stale):
    verdict = verdict_on(PROGRAM.replace(old, new))
    assert (len(verdict.failures), len(verdict.warnings)) == (stale, stale)
    assert "stale" in verdict.warnings[-1] and "if y.sum() > 0:" in verdict.warnings[-1]


def test_entries_are_the_same_in_every_version_of_python():
    """3.11 gives a comprehension a frame, and one position to all of an f-string."""
    source = """
        @suture.compile
        def f(x):
            rows = [(x * k).tolist()
                    for k in (1, 2)]
            return rows, f"{x.sum():.1f} {x.max():.1f}"

        f(np.ones(2))
    """
    assert {(entry["function"], entry["source"], entry["count"]) for entry in json.loads(save(source))["breaks"]} == {
        ("f", 'return rows, f"{x.sum():.1f} {x.max():.1f}"', 1),
        ("f", "rows = [(x * k).tolist() for k in (1, 2)]", 1),
    }


@pytest.mark.parametrize(
    ("lineno", "column", "function", "source"),
    [
        (3, 5, "outer", "@decorate(1) def inner(a=g()):"),
        (6, 12, "outer.inner", 'text = """ # kept """'),
        (9, 15, "outer.inner", "except errors():"),
        (12, -1, "outer.inner", "return 1 + 2"),
        (14, 0, "<module>", "outer()"),
        (99, 0, "as recorded", ""),
    ],
)
def test_statements(tmp_path, lineno, column, function, source):
    path = write(
        tmp_path / "main.py",
        '''
        def outer():
            @decorate(1)
            def inner(a=g()):
                try:
                    text = """
                    # kept
                    """  # dropped
                except errors():
                    match a:
                        case 1:
                            return 1 + \\
                                2
        outer()
        ''',
    )
    assert Statements().around(Location(str(path), lineno, column, "as recorded"))[:3] == ("main.py", function, source)


def test_code_without_source_is_known_by_its_function():
    source = 'exec(compile("def f(x):\\n  return (x + 1).tolist()", "<made>", "exec"))\nsuture.compile(f)(np.ones(1))'
    (entry,) = json.loads(save(source))["breaks"]
    assert (entry["file"], entry["function"], entry["source"]) == ("<made>", "f", "")


def test_a_break_in_a_library_counts_at_the_call():
    source = """
        import heapq

        @suture.compile
        def f(x):
            return heapq.nlargest(2, ["sum", "max", "min"], key=lambda name: getattr(x, name)())

        f(np.arange(3.0))
    """
    sites = survey("main.py", source).sites
    assert {(site.entry.file, site.entry.function, site.findings[0].span.lineno) for site in sites} == {
        ("main.py", "f", 6)
    }
    assert any("heapq.py" in finding.message for site in sites for finding in site.findings)


RESAVED = {
    "CRLF": VERSION_1.replace("\n", "\r\n"),
    "CR": VERSION_1.replace("\n", "\r"),
    "BOM": codecs.BOM_UTF8 + VERSION_1.encode(),
    "UTF-16": VERSION_1.encode("utf-16"),
    "decomposed accents": unicodedata.normalize("NFD", VERSION_1),
    "no-break spaces": VERSION_1.replace("if y", "if\N{NO-BREAK SPACE}y"),
    "minified and sorted": json.dumps(json.loads(VERSION_1), sort_keys=True, separators=(",", ":")),
    "numbers with a point": VERSION_1.replace(": 1", ": 1.0"),
    "padded": "\n" + VERSION_1.replace('"B003"', '" B003 "') + "\n \n",
}


@pytest.mark.parametrize("data", RESAVED.values(), ids=RESAVED)
def test_resaving_changes_nothing(data):
    assert {key: entry.count for key, entry in load(data).items()} == dict.fromkeys(load(VERSION_1), 1)


@pytest.mark.parametrize(
    ("data", "cause", "is_replaceable"),
    [
        ("", "it is empty", True),
        (VERSION_1[:80], "not JSON at line 5", True),
        (VERSION_1.replace("[\n", "[\n<<<<<<< HEAD\n"), "merge conflict at line 5", True),
        (VERSION_1.encode("latin-1"), "not UTF-8 text at byte", True),
        (VERSION_1.replace('"count": 1}\n', '"count": true}\n'), 'entry 2, "count" must be a whole number', True),
        (VERSION_1.replace('"count": 1', '"count": NaN'), "not NaN", True),
        (VERSION_1.replace('"code"', '"kind"'), '"code" must be a string, but it is missing', True),
        (VERSION_1.replace("[\n", "[3,"), "entry 1, it must be an object", True),
        (VERSION_1.replace('"breaks"', '"other"'), '"breaks" must be a list', True),
        (VERSION_1.replace('"version": 1', '"version": "1"'), '"version" must be a whole number', True),
        (VERSION_1.replace('"version": 1', '"version": 2'), "has version 2, and this suture reads up to 1", False),
        ('{"version": 1, "breaks": []}', 'lacks "format"', False),
        ("[" * 1_000_000, "nested too deeply", False),
        (VERSION_1 + " " * baseline.MOST_BYTES, "limit of 16 MiB", False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_cause(data, cause, is_replaceable):
    with pytest.raises(CommandError, match=r"known\.json") as refusal:
        load(data)
    assert cause in str(refusal.value)
    assert isinstance(refusal.value, baseline.ReplaceableError) == is_replaceable


def test_an_update_keeps_notes_and_drops_stale_entries():
    noted = load(VERSION_1.replace('"count": 1', '"count": 1, "note": "wanted"'))
    (entry,) = json.loads(save(PROGRAM.replace("y.sum() > 0", "True"), noted))["breaks"]
    assert (entry["code"], entry["note"]) == ("B003", "wanted")


def test_a_failed_write_leaves_the_old_file(monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    load(VERSION_1)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(CommandError, match="No space left"):
        baseline.save("known.json", {})
    assert (os.listdir(), Path("known.json").read_bytes()) == (["known.json"], VERSION_1.encode())


def test_a_link_is_written_through():
    load(VERSION_1)
    os.symlink("known.json", "link.json")
    baseline.save("link.json", {})
    assert (os.path.islink("link.json"), baseline.load("known.json")) == (True, {})
