"""This module decides where a command's result goes, and in which format."""

import math
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fuzzymodels.common.errors import unknown
from fuzzymodels.common.tables import formatter
from fuzzymodels.files.atomic import replacing

Shown = Callable[[float], str]


def text_cells(table: Any, shown: Shown) -> Any:
    def cell(value: Any) -> Any:
        if not isinstance(value, float):
            return value
        return "-" if math.isnan(value) else shown(value)

    return table.map(cell)


def _table_text(table: Any, shown: Shown) -> str:
    return "\n".join(line.rstrip() for line in text_cells(table, shown).to_string().splitlines())


@dataclass(frozen=True)
class Output:
    path: str | None
    form: str
    float_format: Shown | None = None

    @classmethod
    def of(cls, arguments: Namespace, formats: dict[str, str]) -> "Output":
        """Check the options before the work, so that a slip in these options costs no wait."""
        suffix = Path(arguments.output).suffix.lower() if arguments.output else ".txt"
        if not arguments.format and suffix not in formats:
            raise unknown("table suffix", suffix, formats)
        shown = None if arguments.float_format is None else formatter(arguments.float_format)
        return cls(arguments.output, arguments.format or formats[suffix], shown)

    def write(self, text: str) -> None:
        if not self.path:
            print(text.rstrip())
            return
        with replacing(self.path) as scratch:
            scratch.write_text(text.rstrip() + "\n", encoding="utf-8", newline="")

    def write_table(self, table: Any, as_text: Callable[[Any, Shown], str] = _table_text) -> None:
        if self.form == "text":
            self.write(as_text(table, formatter(self.float_format)))
        else:
            self.write(getattr(table, f"to_{self.form}")(float_format=self.float_format))
