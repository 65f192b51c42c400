"""Enters `np.errstate` at a side exit inside its `with` block, since a region tracks the state without setting it."""

from typing import Any

import numpy as np

_MODES: dict[bool | None, Any] = {None: None, False: "ignore", True: "warn"}


def enter(divide: bool | None, over: bool | None, invalid: bool | None, under: bool | None) -> np.errstate:
    """Enters a new error state. Each argument says whether to warn, or is None to keep the current mode."""
    state = np.errstate(divide=_MODES[divide], over=_MODES[over], invalid=_MODES[invalid], under=_MODES[under])
    state.__enter__()
    return state
