"""Forwards the names that are still imported from the old home of `_compiled_module.escape_analysis`."""

from ._compiled_module.escape_analysis import Fate, calls_only_by_name, fate_of_attribute

__all__ = ["Fate", "calls_only_by_name", "fate_of_attribute"]
