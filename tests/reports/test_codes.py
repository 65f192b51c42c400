"""The catalogue: each example gives its code, and each mended form is clean."""

import re
import runpy
from pathlib import Path

import pytest

import suture
from suture import codes

ROOT = Path(__file__).parents[2]
WITHOUT_EXAMPLE = {"B015", "F005", "F008"}
EXAMPLES = [
    # Fake CUDA tensors change PyTorch for the rest of the process.
    pytest.param(entry.code, marks=[pytest.mark.own_process] * ("FakeTensorMode" in entry.example))
    for entry in codes.entries()
    if entry.code not in WITHOUT_EXAMPLE
]


def run(program, folder):
    """The report of the program, or the one that it makes itself; and the error that it raises."""
    if "import torch" in program:
        pytest.importorskip("torch")
    (folder / "example.py").write_text(program)
    try:
        scope = runpy.run_path(str(folder / "example.py"))
    except suture.Error as error:
        return suture.report(), error
    return scope.get("report") or suture.report(), None


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_gives_its_code(code, tmp_path):
    entry = codes.lookup(code)
    if code.startswith("W"):
        with pytest.warns(Warning, match=code) as caught:
            run(entry.example, tmp_path)
        assert f"`{caught[0].category.__name__}`" in entry.title
        return
    report, error = run(entry.example, tmp_path)
    if code.startswith("E"):
        assert (error.code, error.hint) == (code, entry.hint)
        assert f"`{type(error).__name__}`" in entry.title
        return
    item = next(item for item in report.breaks + report.fallbacks if item.code == code)
    message = ".+".join(map(re.escape, re.split(r"\{\w+\}", entry.message)))
    assert re.fullmatch(message + r"( Its sides are not compiled, because .+\.)?", item.reason)
    assert item.hint == entry.hint
    assert item.source == entry.example.splitlines()[item.lineno - 1]


@pytest.mark.parametrize("code", EXAMPLES)
def test_a_mended_example_is_compiled_whole(code, tmp_path):
    report, error = run(codes.lookup(code).mended, tmp_path)
    assert (error, report.breaks, report.fallbacks) == (None, [], [])
    assert any(region.runs for region in report.regions)


def test_each_code_is_declared_once_and_in_full():
    rows = suture._core.catalogue()
    assert len({row.code for row in rows}) == len(rows)
    for entry in codes.entries():
        assert re.fullmatch(r"[BEFW]\d{3}", entry.code)
        assert entry.message.endswith(".") and entry.hint.endswith(".") and entry.title and entry.category
        assert bool(entry.example) == bool(entry.mended) == (entry.code not in WITHOUT_EXAMPLE)


def test_every_error_has_an_entry():
    errors = [
        kind
        for kind in [*suture.Error.__subclasses__(), *suture.CompileError.__subclasses__()]
        if kind is not suture.GraphBreakError
    ]
    assert sorted({kind.code for kind in errors}) == [each.code for each in codes.entries() if each.category == "error"]


def test_only_what_the_program_asks_for_is_declared():
    assert [entry.code for entry in codes.entries() if entry.is_declared] == ["B001", "B002"]


def test_lookup_takes_either_case_and_names_the_known_codes():
    assert codes.lookup("b006") is codes.lookup("B006")
    with pytest.raises(KeyError, match=r"no code 'B999'; the codes are B001, B002, .*E001"):
        codes.lookup("B999")
    with pytest.raises(TypeError, match="not int"):
        codes.lookup(6)


def test_a_description_has_the_whole_entry():
    entry = codes.lookup("B006")
    plain = codes.describe(entry)
    for part in (entry.code, entry.title, entry.category, entry.message, entry.hint, "if total > 1:", "= total > 1"):
        assert part in plain
    colored = codes.describe(entry, color=True)
    assert colored != plain == re.sub(r"\x1b\[[\d;]+m", "", colored)
    assert "Example" not in codes.describe(codes.lookup("B015"))


def test_the_reference_page_is_current():
    page = runpy.run_path(str(ROOT / "tools/codes_page.py"))["page"]()
    assert (ROOT / "docs/codes.md").read_text(encoding="utf-8") == page, "run tools/codes_page.py"
