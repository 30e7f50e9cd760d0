"""Fuzzy regression as Pyomo models.

The public names are listed in `__init__.pyi`. Each loads on first use, so that the command line can answer
`--help` without numpy, pandas or Pyomo.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
