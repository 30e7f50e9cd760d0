"""What the case studies share: their arguments and their way of printing."""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure


def arguments(description: str | None, **counts: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--solver", help="a solver's name, or a YAML file")
    parser.add_argument("--figure", type=Path, help="also draw the figure to this file")
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    return parser.parse_args()


def show(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"{title}\n{table.to_string(float_format=lambda value: f'{round(value, 4) + 0.0:.4f}')}\n")


def side_by_side(title: str, published: Any, computed: Any) -> None:
    published = pd.Series(published, dtype=float)
    table = pd.DataFrame({"published": published, "computed": pd.Series(computed, dtype=float)[published.index]})
    show(title, table.assign(difference=table["computed"] - table["published"]))


def panels(rows: int, columns: int) -> tuple[Figure, Any]:
    figure = Figure(figsize=(4.4 * columns, 3.6 * rows), dpi=100, layout="constrained")
    return figure, figure.subplots(rows, columns).ravel()
