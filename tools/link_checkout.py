"""Makes this checkout's packages, commands and plugins available in the running Python's virtual environment.

Unlike an editable install it builds nothing, so ./dev can keep one build for the extension and the C++ tests.
"""

import shlex
import sys
import sysconfig
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent


def launcher(target: str) -> str:
    """Both a shell script and Python, since a `#!` line cannot hold a long path or one with spaces."""
    module, function = target.split(":")
    start = f"'''exec' {shlex.quote(sys.executable)} \"$0\" \"$@\"\n' '''"
    return f"#!/bin/sh\n{start}\nimport sys\nfrom {module} import {function}\nsys.exit({function}())\n"


def link(site_packages: Path, scripts: Path) -> None:
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    (site_packages / "suture-dev.pth").write_text(f"{CHECKOUT / 'python'}\n")

    metadata = site_packages / "suture_dev-0.dist-info"
    metadata.mkdir(exist_ok=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: suture-dev\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
            for group, points in project["entry-points"].items()
        )
    )

    for name, target in project["scripts"].items():
        (scripts / name).write_text(launcher(target))
        (scripts / name).chmod(0o755)


if __name__ == "__main__":
    if sys.prefix == sys.base_prefix:
        sys.exit(f"{sys.executable} is not in a virtual environment")
    link(Path(sysconfig.get_path("purelib")), Path(sysconfig.get_path("scripts")))
