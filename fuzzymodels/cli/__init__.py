"""This package is the `fuzzymodels` command."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from fuzzymodels.cli.arguments import parser
from fuzzymodels.common.errors import FuzzyModelsError, LimitError, SolveError

_MODULES = {"solvers": "installed", "forecast": "forecast"}  # of the commands that commands.py does not hold


def main(argv: Sequence[str] | None = None) -> int:
    """Return the exit status: 2 for a mistake in the request or the data, and 1 for a solver that stopped early."""
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # read_table expects this, whatever the system's code page
    try:
        _load(arguments.command, owns_process=argv is None)(arguments)
        sys.stdout.flush()
    except FuzzyModelsError as error:
        print(f"fuzzymodels: error: {error}", file=sys.stderr)
        return 1 if type(error) in (SolveError, LimitError) else 2
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 0


def _load(command: str, *, owns_process: bool) -> Any:
    """Import a command only when it runs, so that --help needs no heavy library.

    The libraries' objects live as long as the process. Keeping the garbage collector off them, during the import
    and at the exit, saves a fifth of a short command's time.
    """
    if owns_process:
        gc.disable()
    module = import_module(f"fuzzymodels.cli.{_MODULES.get(command, 'commands')}")
    if owns_process:
        gc.freeze()
        gc.enable()
    return getattr(module, command)
