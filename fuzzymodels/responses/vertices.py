"""In this response, each vertex of the output has a line of its own."""

from typing import Any

import pyomo.core as pyo

from fuzzymodels.numbers.trapezoid import Trapezoid
from fuzzymodels.responses.coefficients import add_other_names
from fuzzymodels.responses.parts import line
from fuzzymodels.responses.response import Response

Names = tuple[str, str, str, str]  # of the lines of the four vertices, in rising order
PLACES = {"low": 0, "core_low": 1, "center": 1, "core_high": 2, "high": 3}  # of each line, among those vertices


def vertex_names(*, has_cores: bool, has_spreads: bool) -> Names:
    """Vertices that always coincide share a line."""
    core = ("core_low", "core_high") if has_cores else ("center", "center")
    low, high = ("low", "high") if has_spreads else core
    return low, *core, high


def distinct_vertices(m: Any) -> dict[str, int]:
    """Return the lines of a model with `VertexLines` in rising order, each with its place among the four vertices."""
    return {name: place for name, place in PLACES.items() if isinstance(m.component(name), pyo.Var)}


class VertexLines(Response):
    """Vertex v of the output is b_v.x_v, for the inputs' own vertex v. `is_constrained` keeps them in order."""

    takes_fuzzy_inputs = True

    def __init__(self, names: Names, *, is_constrained: bool) -> None:
        self.names, self.is_constrained = names, is_constrained

    def declare(self, m: Any) -> None:
        for name in dict.fromkeys(self.names):
            m.add_component(name, pyo.Var(m.terms))
        add_other_names(m, lambda j: self.number(*(m.component(name)[j] for name in self.names)))

    def output(self, m: Any, x: Any) -> Trapezoid[Any]:
        def vertex(v: int) -> Any:
            return line(m.component(self.names[v]), {j: x.fuzzy(j).vertices[v] for j in m.terms})

        return self.number(*map(vertex, range(4)))

    def number(self, low: Any, core_low: Any, core_high: Any, high: Any) -> Trapezoid[Any]:
        return Trapezoid(core_low, core_high, core_low - low, high - core_high)


class CrispVertexLines(VertexLines):
    """These lines take crisp inputs, and keep their order in the training rows."""

    takes_fuzzy_inputs = False

    def __init__(self, names: Names) -> None:
        super().__init__(names, is_constrained=True)

    def output(self, m: Any, x: Any) -> Trapezoid[Any]:
        inputs = {j: x[j] for j in m.terms}
        lines = {name: line(m.component(name), inputs) for name in set(self.names)}
        return self.number(*(lines[name] for name in self.names))

    def number(self, low: Any, core_low: Any, core_high: Any, high: Any) -> Trapezoid[Any]:
        if "low" not in self.names:
            return Trapezoid(core_low, core_high, 0.0, 0.0)
        return super().number(low, core_low, core_high, high)
