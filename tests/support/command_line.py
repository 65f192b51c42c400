"""Running the `suture` command, and the parts of `suture check`, from a test."""

import runpy
import textwrap
from pathlib import Path
from typing import NamedTuple

import suture
from suture._cli.findings import survey_of
from suture._cli.main import main

HEADER = "import numpy as np, suture\n"


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run_command(capfd, *words):
    """The command runs in this process, and starts the script in another."""
    capfd.readouterr()
    try:
        status = main([str(word) for word in words])
    except SystemExit as refusal:
        status = refusal.code
    return Result(status, *capfd.readouterr())


def write(path, source, header=HEADER):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(header + textwrap.dedent(source).lstrip("\n"), encoding="utf-8")
    return path


def survey(path, source):
    """What `suture check` finds in a script, without the cost of a process."""
    suture.reset()
    runpy.run_path(str(write(path, source).absolute()))
    return survey_of(suture.report(), color=False)
