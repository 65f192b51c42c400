"""Records what suture does in the script's process, and writes the command's answer at exit."""

import atexit
import dataclasses
import json
import os
import pickle
from typing import NamedTuple

from .._compile import OVERRIDES
from .._report.recording import Recording
from ..reports import Report
from .findings import Survey, survey_of

# With these settings the run goes on past each break, and back-off hides none by leaving slow code to CPython.
_SETTINGS = {"fullgraph": False, "back_off": False}


class Request(NamedTuple):
    command_pid: int
    answer_path: str  # This file is missing until suture is imported, and then empty until the script exits.
    form: str  # The form is "survey", or a format of the report.
    color: bool

    def encode(self) -> str:
        return json.dumps(self)

    @classmethod
    def decode(cls, text: str) -> "Request":
        return cls(*json.loads(text))

    def is_for_this_process(self) -> bool:
        """Returns False in the script's own child processes, which inherit the request."""
        return os.getppid() == self.command_pid

    def answer(self, report: Report) -> Survey | str:
        if self.form == "survey":
            return survey_of(report, color=self.color)
        report = dataclasses.replace(report, settings=_SETTINGS | report.settings)
        if self.form == "text":
            return report.to_text(color=self.color)
        return report.to_json() if self.form == "json" else report.to_html()


def start(request: Request) -> None:
    if request.is_for_this_process():
        open(request.answer_path, "wb").close()
        OVERRIDES.update(_SETTINGS)
        # Before this handler runs, Python joins the script's threads and runs the handlers that are registered later.
        atexit.register(_finish, request, Recording())


def _finish(request: Request, recording: Recording) -> None:
    if request.is_for_this_process():
        answer = pickle.dumps(request.answer(recording.finish()))
        with open(request.answer_path, "wb") as file:
            file.write(answer)
