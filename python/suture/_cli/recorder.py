"""The part of the command that lives in the script's process."""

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

# Every break is met, and none is hidden by a judgement of speed.
_SETTINGS = {"fullgraph": False, "back_off": False}


class Request(NamedTuple):
    command_pid: int
    answer_path: str  # Missing until suture is imported, and then empty until the script exits.
    form: str  # "survey", or a format of the report.
    color: bool

    def encode(self) -> str:
        return json.dumps(self)

    @classmethod
    def decode(cls, text: str) -> "Request":
        return cls(*json.loads(text))

    def is_for_this_process(self) -> bool:
        """The script's own children inherit the request."""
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
        # Python first waits for the script's threads, and runs the handlers that it registers from now on.
        atexit.register(_finish, request, Recording())


def _finish(request: Request, recording: Recording) -> None:
    if request.is_for_this_process():
        answer = pickle.dumps(request.answer(recording.finish()))
        with open(request.answer_path, "wb") as file:
            file.write(answer)
