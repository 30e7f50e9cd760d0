"""The `fuzzymodels` command."""

import io
import os
import sys
from collections.abc import Sequence

from fuzzymodels.cli.arguments import parser
from fuzzymodels.errors import FuzzyModelsError, LimitError, SolveError


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status 2 is a mistake in the request or the data, and 1 a solver that stopped early."""
    arguments = parser().parse_args(argv)
    from fuzzymodels.cli import commands  # only now, so that --help needs no heavy library

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # what read_table expects, whatever the system's code page
    try:
        getattr(commands, arguments.command)(arguments)
        sys.stdout.flush()
    except FuzzyModelsError as error:
        print(f"fuzzymodels: error: {error}", file=sys.stderr)
        return 1 if type(error) in (SolveError, LimitError) else 2
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 0
