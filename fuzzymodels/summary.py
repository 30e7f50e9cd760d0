"""A fitted model as text."""

from typing import Any

from fuzzymodels.solvers.limits import EXACT_GAP
from fuzzymodels.tables import number


class Summary(str):
    """Text that also shows as itself at a prompt."""

    __repr__ = str.__str__


def summarise(estimator: Any) -> Summary:
    lines, notes = estimator.details()
    result = estimator.result_
    table = estimator.response_.table().map(lambda value: number(value) if value == value else "")
    if notes:
        width = max(map(len, notes.values()))
        table[""] = [notes.get(term, "").ljust(width) for term in table.index]
    stages = "; ".join(f"{stage.name} on {stage.solver} ({stage.problem_class})" for stage in result.stages)
    status = f"{result.status}: {result.message}" if result.message else result.status
    lines = {"rows": str(estimator.n_rows_), **lines, "objective": number(estimator.objective_)}
    if result.gap is not None and result.gap > EXACT_GAP:
        lines["bound"] = f"{number(result.bound)} (a gap of {result.gap:.2%})"
    lines |= {"status": status, "solver": stages or result.solver}
    for name, value in estimator.statistics_.items():
        left_out = f" (undefined for {value.left_out} of the rows, which are left out)" if value.left_out else ""
        lines[name.replace("_", " ")] = number(value) + left_out if value == value else "undefined: zero spreads"
    width = max(map(len, lines)) + 2
    facts = "\n".join(label.ljust(width) + text for label, text in lines.items())
    table_text = "\n".join(line.rstrip() for line in table.to_string().splitlines())
    equation = estimator.response_.equation(estimator.output_name_, estimator.has_intercept_)
    return Summary("\n\n".join([estimator.title, equation, table_text, facts]))
