"""Paths as a code host knows them."""

import os
from pathlib import Path

from .files import in_any_locale


def repository_folder() -> Path:
    """The checkout that holds the working directory, or else that directory."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if os.path.exists(folder / ".git")), here)


def in_repository(filename: str) -> str | None:
    """None if the file lies outside it."""
    path, root = Path(os.path.realpath(filename)), repository_folder()
    return in_any_locale(str(path.relative_to(root))) if path.is_relative_to(root) else None
