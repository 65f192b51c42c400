"""These read the schedules that a test compiles, from the text that `SUTURE_LOG=passes` prints."""

import re

import pytest

from suture import _core


class Schedules:
    def __init__(self, capsys):
        self._capsys = capsys
        self._log = ""

    def last(self):
        """Returns the latest schedule, as the last pass that changed it left it."""
        self._log += self._capsys.readouterr().err
        dump = re.findall(r"^\[suture passes\] after [\w-]+:\n(.*?)(?=^\[suture |\Z)", self._log, re.M | re.S)[-1]
        assert "schedule:" in dump
        return dump

    def count(self, kind):
        """Returns how many stages of a kind, such as `wavefront`, the latest schedule has."""
        return len(re.findall(rf"^ +{kind}\b.*\{{$", self.last(), re.M))


@pytest.fixture
def schedules(capsys):
    _core.log_topics(["passes"])
    yield Schedules(capsys)
    _core.log_topics([])
