"""Makes paths relative to the repository, as a code host expects them."""

import os
from pathlib import Path

from .files import in_any_locale


def repository_folder() -> Path:
    """Returns the root of the checkout that holds the working directory, or else that directory."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if os.path.exists(folder / ".git")), here)


def in_repository(filename: str) -> str | None:
    """Returns the file's path within the repository, or None if it lies outside."""
    path, root = Path(os.path.realpath(filename)), repository_folder()
    return in_any_locale(str(path.relative_to(root))) if path.is_relative_to(root) else None
