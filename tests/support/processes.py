"""This runs a program in a process of its own, for the tests that need a fresh interpreter or may end it."""

import os
import subprocess
import sys
import textwrap


def run_python(source, **environment):
    program = "import numpy as np, suture\n" + textwrap.dedent(source)
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, timeout=120)
