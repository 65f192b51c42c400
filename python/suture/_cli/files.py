"""Writes the command's results, in such a way that a failure leaves the old file intact."""

import contextlib
import os
import stat

from . import CommandError


def encoded(text: str) -> bytes:
    """Encodes text as UTF-8, with escapes for the bytes of a file name that are not UTF-8."""
    return text.encode("utf-8", "backslashreplace")


def in_any_locale(path: str) -> str:
    """Decodes a path as UTF-8. Under an ASCII locale, Python leaves a name such as "données.py" undecoded."""
    return path.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")


def is_stream(path: str) -> bool:
    """Returns whether the path names a device, a pipe or an open descriptor, none of which can be replaced."""
    is_descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return is_descriptor or (os.path.exists(path) and not os.path.isfile(path))


def require_writable(path: str) -> None:
    """Raises for the usual mistakes in an output path, so that they show before a long script has run."""
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path) or not os.path.basename(path):
        raise CommandError(f"cannot write {path!r}: it must name a file")
    if is_stream(path):
        return
    if not os.path.isdir(folder):
        raise CommandError(f"cannot write {path}: there is no folder {folder}")
    if not os.access(folder, os.W_OK):
        raise CommandError(f"cannot write {path}: the folder {folder} is read-only")


def _replace(target: str, data: bytes) -> None:
    temporary = os.path.join(os.path.dirname(target), f".suture-{os.urandom(8).hex()}")
    try:
        with open(temporary, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(target):
            os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
        os.replace(temporary, target)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(temporary)


def write_atomically(path: str, text: str) -> None:
    try:
        if is_stream(path):
            with open(path, "ab") as stream:
                stream.write(encoded(text))
        else:
            _replace(os.path.realpath(path), encoded(text))
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror}") from None
