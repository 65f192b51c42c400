"""Says which releases of PyTorch suture supports, and which one the program has imported.

The support relies on PyTorch's private interfaces and repeats its choice of gradient at each kink. Both change between
releases without notice, so a release that has not been tested is refused.
"""

import re
import sys

OLDEST, NEWEST = (2, 10), (2, 14)  # The `torch` extra in pyproject.toml declares the same range.

_VERSION = re.compile(r"(\d+)\.(\d+)(?:\.0(?P<preview>a|b|rc|\.dev))?", re.ASCII)


class UnsupportedVersionError(Exception):
    pass


def _installed() -> str:
    return str(vars(sys.modules["torch"]).get("__version__", "unknown"))


def _release() -> tuple[tuple[int, int], bool]:
    """Returns the series of the installed PyTorch, and whether it is a preview of that series."""
    match = _VERSION.match(_installed())
    if match is None:
        raise UnsupportedVersionError
    return (int(match[1]), int(match[2])), match["preview"] is not None


def require_supported() -> None:
    if not OLDEST <= _release()[0] <= NEWEST:
        raise UnsupportedVersionError


def has_changes_of(major: int, minor: int) -> bool | None:
    """Whether the installed PyTorch has the changes of that series, or None for a preview, which may or may not."""
    series, is_preview = _release()
    return None if is_preview and series == (major, minor) else series >= (major, minor)


def explain(failure: Exception) -> str:
    """Says why the support was not loaded, as the second half of a sentence about PyTorch."""
    if isinstance(failure, UnsupportedVersionError):
        return "its version is {} and suture supports {}.{} to {}.{}".format(_installed(), *OLDEST, *NEWEST)
    return f"suture's support for its version {_installed()} failed to load ({type(failure).__name__}: {failure})"
