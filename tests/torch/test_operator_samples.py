"""PyTorch's own samples of its operators. They run in a process of their own, since importing them changes settings."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import torch

ROOT = Path(__file__).parents[2]
TOOL = runpy.run_path(str(ROOT / "tools/operators_page.py"))


def test_none_is_wrong_most_are_whole_and_the_page_is_true():
    command = [sys.executable, "-m", "tests.torch.operator_samples", "float32", "--samples", "8"]
    output = subprocess.check_output(command, text=True, cwd=ROOT, env=os.environ | {"OMP_NUM_THREADS": "1"})
    operators = TOOL["parse"](output)  # It raises for a wrong result.
    assert TOOL["share_whole"](operators) >= 0.8
    page = TOOL["PAGE"].read_text(encoding="utf-8")
    listed = re.findall(r"`(\S+)`", re.search(r"(?ms)^## Native .*?^## ", page)[0])
    if torch.__version__.startswith(re.search(r"PyTorch (\d+\.\d+)", page)[1] + "."):
        assert listed == operators["native"], "write the page again"
    else:  # Each release has other operators and samples.
        assert len({*listed} & {*operators["native"]}) >= 0.95 * len(listed)


def test_no_value_or_gradient_is_wrong_through_fx():
    command = [sys.executable, "-m", "tests.torch.operator_samples", "float32", "--order", "1", "--samples", "1"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    operators = TOOL["parse"](
        subprocess.check_output([*command, "--fx", "eager"], text=True, cwd=ROOT, env=environment)
    )
    assert TOOL["share_whole"](operators) >= 0.85 and {"matmul", "linalg.solve", "sort"} <= {*operators["native"]}


def test_no_gradient_of_first_or_second_order_is_wrong():
    command = [sys.executable, "-m", "tests.torch.operator_samples", "float64", "--order", "2", "--samples", "4"]
    operators = TOOL["parse"](
        subprocess.check_output(command, text=True, cwd=ROOT, env=os.environ | {"OMP_NUM_THREADS": "1"})
    )
    assert {"tanh", "matmul", "cumsum", "nn.functional.gelu", "nn.functional.huber_loss"} <= {*operators["native"]}
