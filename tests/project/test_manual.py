"""The code in the manual runs, page by page, and its links lead somewhere."""

import re
from pathlib import Path

import numpy as np
import pytest

import suture

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# These have tests of their own, which also check what they print.
TESTED_ELSEWHERE = {"codes.md", "fullgraph.md", "ci.md", "control-flow.md", "pytorch.md"}
OWN_PROCESS = {"devices.md": pytest.mark.own_process}  # Fake CUDA tensors change PyTorch for the rest of the process.


def text_of(path):
    return path.read_text(encoding="utf-8")


def blocks(name):
    return re.findall("^```python\n(.*?)^```", text_of(PAGES[name]), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=OWN_PROCESS.get(name, ()))
        for name in PAGES
        if blocks(name) and name not in TESTED_ELSEWHERE
    ],
)
def test_a_pages_code_runs_compiled(name, tmp_path, monkeypatch):
    program = "\n".join(blocks(name))
    if "import torch" in program:
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    exec(compile(program, name, "exec"), {"np": np, "suture": suture})
    assert "suture.compile" not in program or any(region.runs for region in suture.report().regions)


def anchors(path):
    headings = re.findall("^#+ (.*)", text_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_files_and_headings(name):
    prose = re.sub("```.*?```|`.*?`", "", text_of(PAGES[name]), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose):
        target = PAGES[name].parent / file if file else PAGES[name]
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
