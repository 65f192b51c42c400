"""Prepares builds of suture for timing: the installed one, and another checkout's for a race."""

import compileall
import importlib.machinery
import importlib.util
import shutil
from pathlib import Path

from benchmarks.errors import BenchmarkError


def byte_compile(package: Path) -> None:
    """A first call imports modules, so it needs their bytecode, which pip has made for the peers."""
    compileall.compile_dir(package, quiet=2)


def prepare_installed_build() -> None:
    spec = importlib.util.find_spec("suture")
    if not spec or not spec.origin:
        raise BenchmarkError("suture is not installed in this Python: run `./dev bench`, which builds it")
    byte_compile(Path(spec.origin).parent)


def find_extension(checkout: Path) -> Path:
    package = checkout / "python" / "suture"
    if not (package / "__init__.py").is_file():
        raise BenchmarkError(f"{checkout} is not a checkout of suture: it has no python/suture/__init__.py")
    candidates = [package / f"_core{suffix}" for suffix in importlib.machinery.EXTENSION_SUFFIXES]
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise BenchmarkError(f"{candidates[0]} is missing: run `./dev build _core` in {checkout}, with this Python version")


def copy_build(checkout: Path, folder: Path) -> Path:
    """Gives `folder`, once suture can be imported from it. The bytecode goes there, so the checkout is only read."""
    extension, package = find_extension(checkout), folder / "suture"
    shutil.copytree(extension.parent, package, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    shutil.copy(extension, package)
    byte_compile(package)
    return folder
