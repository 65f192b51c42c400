"""Installs suture outside the checkout and tries it there: the wheel that is named, or else HEAD by its git URL."""

import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
IMPORT_SECONDS = 0.05
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)\.so")

WORK = {
    "suture": """
import numpy as np, suture
suture.reset()
f = lambda x: np.arcsinh(x @ x).sum(0)
assert np.allclose(suture.compile(f, fullgraph=True)(np.ones((40, 40))), f(np.ones((40, 40))))
assert [region.runs for region in suture.report().regions] == [1] and sys.prefix in suture.__file__
""",
    "numba": "import numba; assert numba.njit(lambda n: n + 1)(1) == 2",
    "jax": "import jax; assert jax.jit(lambda n: n + 1)(1) == 2",
    "torch": "import torch; assert torch.ones(9, 9).mm(torch.ones(9, 9)).sum() == 729",
}
TIME_THE_IMPORT = "import numpy, time; start = time.perf_counter(); import suture; print(time.perf_counter() - start)"


def require(condition: object, complaint: str) -> None:
    if not condition:
        sys.exit(f"check_install: {complaint}")


def output(*command: str | Path, **options: object) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


class Environment:
    """A new virtual environment, whose programs run with nothing else on their PATH."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        output(sys.executable, "-m", "venv", folder)
        self.site = Path(self.python("import site; print(site.getsitepackages()[0])").strip())

    def install(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        command = [self.folder / "bin/pip", "install", "--disable-pip-version-check", *arguments]
        return subprocess.run(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def run(self, program: str, *arguments: str) -> str:
        variables = {"PATH": str(self.folder / "bin"), "HOME": str(self.folder), "JAX_PLATFORMS": "cpu"}
        return output(self.folder / "bin" / program, *arguments, cwd=self.folder, env=variables)

    def python(self, source: str) -> str:
        return self.run("python", "-c", f"import sys\n{source}")

    def install_and_try(self, *arguments: str | Path) -> None:
        pip = self.install(*arguments)
        require(pip.returncode == 0, pip.stdout)
        self.python(WORK["suture"])
        require("B003" in self.run("suture", "codes"), "the command line does not work")


def check_wheel(wheel: Path, environment: Environment) -> None:
    names = zipfile.ZipFile(wheel).namelist()
    for name in "suture/py.typed", "suture/_core.pyi", "suture/report.schema.json":
        require(name in names, f"the wheel lacks {name}")
    environment.install_and_try(wheel)

    [module] = environment.site.glob("suture/_core.*.so")
    exported = output("nm", "-D", "--defined-only", "--format=just-symbols", module).split()
    require(exported == ["PyInit__core"], f"the module exports {exported[:10]}")
    for name, path in re.findall(r"(\S+) => (\S+)", output("ldd", module)):
        require(SYSTEM_LIBRARIES.match(name) or path.startswith(str(environment.site)), f"the module needs {path}")

    seconds = min(float(environment.python(TIME_THE_IMPORT)) for _ in range(10))
    print(f"import suture adds {seconds * 1e3:.0f} ms (the aim is under {IMPORT_SECONDS * 1e3:.0f})")

    # The peers take gigabytes, so they are borrowed from the environment that runs this.
    (environment.site / "peers.pth").write_text("\n".join(path for path in sys.path if path.endswith("site-packages")))
    for peer in "numba", "jax", "torch":
        for order in ("suture", peer), (peer, "suture"):
            environment.python("\n".join([f"import {', '.join(order)}", *(WORK[name] for name in order * 2)]))
    print("the wheel works alone, and before and after Numba, JAX and PyTorch")


def check_repository(environment: Environment) -> None:
    url = f"git+{ROOT.as_uri()}"
    pip = environment.install(url, "-Ccmake.define.CMAKE_DISABLE_FIND_PACKAGE_absl=ON")
    require(pip.returncode != 0 and "libabsl-dev" in pip.stdout, f"a missing package is not named:\n{pip.stdout}")
    environment.install_and_try(url)
    print(f"pip install {url} works, with {os.environ.get('CXX', 'c++')}")


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="suture-install-") as folder:
        if len(sys.argv) > 1:
            check_wheel(Path(sys.argv[1]).resolve(), Environment(Path(folder)))
        else:
            check_repository(Environment(Path(folder)))


if __name__ == "__main__":
    main()
