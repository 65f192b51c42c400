"""Python routines that are traced in place of the protocols and builtins that call back into Python.

The tracer inlines them as hidden frames, so a break in the user's callback can be resumed like any other. After such a
break the interpreter may run the rest of a routine, and so each must also be correct as ordinary Python.
"""

import os
import site
import sysconfig

import numpy

from . import (
    arrays,
    control,
    dicts,
    frames,
    functions,
    generators,
    handing_back,
    integers,
    intrinsics,
    iterators,
    objects,
    opcodes,
    operators,
    packed,
    protocols,
    registry,
    sequences,
    sets,
)

__all__ = [
    "arrays",
    "control",
    "dicts",
    "frames",
    "functions",
    "generators",
    "handing_back",
    "integers",
    "intrinsics",
    "iterators",
    "objects",
    "opcodes",
    "operators",
    "packed",
    "protocols",
    "registry",
    "sequences",
    "sets",
]

_SUTURE_FOLDER = os.path.dirname(os.path.dirname(intrinsics.lookup.__code__.co_filename))
# Frames of the code in these folders are left out of tracebacks and reports.
HIDDEN_FOLDERS = tuple(os.path.join(_SUTURE_FOLDER, name, "") for name in ("_prelude", "_torch"))
NUMPY_FOLDER = os.path.dirname(numpy.__file__) + os.sep
_INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), _SUTURE_FOLDER)
LIBRARY_FOLDERS = ("<frozen ", NUMPY_FOLDER, *(folder + os.sep for folder in _INSTALLED))
