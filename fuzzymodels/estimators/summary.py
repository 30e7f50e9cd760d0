"""A fitted model as text."""

from typing import Any

import pandas as pd

from fuzzymodels.tables import number


class Summary(str):
    """Text that also shows as itself at a prompt."""

    __repr__ = str.__str__


def summarise(estimator: Any) -> Summary:
    lines, notes = estimator.details()
    result, coefficients = estimator.result_, estimator.coefficients_
    table = pd.DataFrame({part: getattr(coefficients.array, part) for part in estimator.parts_}, coefficients.index)
    table = table.map(number)
    if notes:
        width = max(map(len, notes.values()))
        table[""] = [notes.get(term, "").ljust(width) for term in table.index]
    stages = "; ".join(f"{stage.name} on {stage.solver} ({stage.problem_class})" for stage in result.stages)
    status = f"{result.status}: {result.message}" if result.message else result.status
    lines = {"rows": str(estimator.n_rows_), **lines, "objective": number(estimator.objective_)}
    lines |= {"status": status, "solver": stages}
    for name, value in estimator.statistics_.items():
        left_out = f" (undefined for {value.left_out} of the rows, which are left out)" if value.left_out else ""
        lines[name.replace("_", " ")] = number(value) + left_out if value == value else "undefined: zero spreads"
    width = max(map(len, lines)) + 2
    facts = "\n".join(label.ljust(width) + text for label, text in lines.items())
    table_text = "\n".join(line.rstrip() for line in table.to_string().splitlines())
    return Summary("\n\n".join([estimator.title, _equation(estimator), table_text, facts]))


def _equation(estimator: Any) -> str:
    terms = [f"({value:.4g}) {term}" for term, value in estimator.coefficients_.items()]
    if len(terms) > len(estimator.coef_):
        terms[0] = f"({estimator.intercept_:.4g})"
    name = estimator.output_name_
    one_line = f"{name} = {' + '.join(terms)}"
    return one_line if len(one_line) <= 100 else f"{name} = " + f"\n{' ' * len(name)} + ".join(terms)
