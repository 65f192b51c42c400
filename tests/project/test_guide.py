"""docs/fullgraph.md, followed as a reader would."""

import re
import runpy
from pathlib import Path

import pytest

import suture
from tests.support.command_line import run_command

GUIDE = (Path(__file__).parents[2] / "docs/fullgraph.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(f"^```{language}\n(.*?)^```", GUIDE, re.DOTALL | re.MULTILINE)


def patched(program, diff):
    for hunk in diff.split("@@\n"):
        old, new = ("".join(line[1:] for line in hunk.splitlines(True) if line[0] != sign) for sign in "+-")
        assert program.count(old) == 1
        program = program.replace(old, new)
    return program


def without_columns(output):
    """They depend on the version of Python."""
    return re.sub(r"(?m)^ +\| +\^+\n|(?<=\d):\d+(?= in )", "", output)


def test_following_the_hints_reaches_fullgraph(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    script = Path("train.py")
    (program,) = blocks("python")
    printed = blocks("text")[-1].partition("suture check")[0]
    codes = re.findall(r"break\[(\w+)\]", GUIDE)
    assert len(set(codes)) == 4

    for step, (shown, diff) in enumerate(zip(blocks("text"), blocks("diff"), strict=True)):
        script.write_text(program)
        status, out, _ = run_command(capfd, "check", script)
        assert (status, re.findall(r"break\[(\w+)\]", out)) == (1 if codes[step:] else 0, codes[step:])
        assert out.startswith(printed)
        assert without_columns(shown) in without_columns(out.replace(f"{Path.cwd()}/", ""))

        if codes[step:]:
            with monkeypatch.context() as strict, pytest.raises(suture.GraphBreakError) as refusal:
                strict.setenv("SUTURE_FULLGRAPH", "1")
                runpy.run_path(str(script))
            assert refusal.value.code == codes[step]
        program = patched(program, diff)

    script.write_text(program)
    report = suture.report(runpy.run_path(str(script))["train"])
    assert (report.settings["fullgraph"], len(report.regions), report.breaks) == (True, 1, [])
    assert capfd.readouterr().out == printed
