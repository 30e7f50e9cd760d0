"""Fuzzy regression as Pyomo models.

The names load on first use, so that the command line starts without numpy, pandas or Pyomo.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from fuzzymodels.api import *  # noqa: F403
else:

    def __getattr__(name):
        if name.startswith("_") and name != "__all__":
            raise AttributeError(f"module 'fuzzymodels' has no attribute {name!r}")
        return getattr(import_module("fuzzymodels.api"), name)
