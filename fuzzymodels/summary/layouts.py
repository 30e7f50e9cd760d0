"""These functions write a summary's content as plain text, HTML, LaTeX and Markdown."""

import html
import re
from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from fuzzymodels.common.tables import cell_text, formatter, latex_text, markdown_text, without_mathjax, written
from fuzzymodels.expressions.styles import LatexStyle, Style
from fuzzymodels.summary.content import Content

_EQUATION = "white-space: pre-wrap; font-family: monospace; margin: 1em 0"  # Jupyter's own font would not align it.


def as_plain_text(content: Content) -> str:
    shown = formatter(content.float_format)
    table = content.table.map(lambda value: cell_text(value, shown))
    notes = content.note_lines()
    if width := max(map(len, notes), default=0):
        table[""] = [note.ljust(width) for note in notes]
    table_text = "\n".join(line.rstrip() for line in table.to_string().splitlines())
    lines = content.fact_lines()
    width = max(map(len, lines)) + 2
    facts = "\n".join(label.ljust(width) + text for label, text in lines.items())
    model = [content.equation(Style(content.float_format)), table_text] if content.predictor else []
    blocks = [content.title, *model, facts]
    if content.formula is not None:
        blocks.append("\n".join([f"formula: {content.formula}", *content.parameter_lines()]))
    return "\n\n".join(blocks)


def as_html(content: Content) -> str:
    shown = formatter(content.float_format)
    header, *body = _cells(content, html.escape, lambda value: html.escape(shown(value)))
    facts = content.fact_lines() | ({} if content.formula is None else {"formula": content.formula})

    def row(tag: str, cells: list[str], sides: list[str]) -> str:
        pairs = zip(cells, sides, strict=True)
        return "<tr>" + "".join(f'<{tag} style="text-align: {side}">{cell}</{tag}>' for cell, side in pairs) + "</tr>"

    sides = _sides(content)
    lines = [f"<p><strong>{html.escape(content.title)}</strong></p>"]
    if content.predictor:
        lines += [
            f'<pre style="{_EQUATION}">{html.escape(_equations(content))}</pre>',
            f"<table>\n<thead>{row('th', header, sides)}</thead>\n<tbody>",
            *(row("td", cells, sides) for cells in body),
            "</tbody>\n</table>",
        ]
    lines += [
        "<table>\n<tbody>",
        *(row("td", [html.escape(label), html.escape(text)], ["left", "left"]) for label, text in facts.items()),
        "</tbody>\n</table>",
    ]
    return without_mathjax("\n".join(lines))


def as_latex(content: Content) -> str:
    style = LatexStyle(content.float_format)
    table_style = LatexStyle(formatter(content.float_format))

    def in_table(value: float) -> str:
        return f"${table_style.number(value)}$"

    equations = [content.equation(style)]
    equations += [f"{style.name(name)} &= {style.number(value)}" for name, value in content.parameters.items()]
    # Notes go under the table, which they would make wider than the page.
    notes = [written(note, in_table, latex_text) for note in content.notes]
    marks = {note: f"({count})" for count, note in enumerate(dict.fromkeys(filter(None, notes)), 1)}
    cells = _cells(replace(content, notes=[marks.get(note, "") for note in notes]), latex_text, in_table)
    header, *body = (" & ".join(row) + r" \\" for row in cells)
    lines = [
        f"% {' '.join(content.title.split())}",
        r"\begin{align*}",
        " \\\\\n".join(equations),
        r"\end{align*}",
        r"\begin{center}",
        rf"\begin{{tabular}}{{{''.join(side[0] for side in _sides(content))}}}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        *(rf"\par\smallskip{{\footnotesize {mark} {note}}}" for note, mark in marks.items()),
        r"\end{center}",
    ]
    return "\n".join(lines) + "\n"


def as_markdown(content: Content) -> str:
    """The equation is a block of code: Markdown's dialects agree on neither mathematics nor its escapes."""
    equations = _equations(content)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", equations))])
    header, *body = _cells(content, markdown_text, formatter(content.float_format))
    table = pd.DataFrame(body, columns=header).to_markdown(index=False, disable_numparse=True, colalign=_sides(content))
    return f"**{markdown_text(content.title)}**\n\n{fence}text\n{equations}\n{fence}\n\n{table}\n"


def _equations(content: Content) -> str:
    return "\n".join([content.equation(Style(content.float_format)), *content.parameter_lines()])


def _cells(content: Content, text: Callable[[str], str], shown: Callable[[float], str]) -> list[list[str]]:
    """Return the header and the rows of the table. A term is named in the first of its rows."""
    table = content.table
    has_parts = table.index.nlevels == 2
    label_names = ["term", "part"] if has_parts else ["term"]
    rows = [[text(str(name)) for name in [*label_names, *table.columns, "note"]]]
    is_repeat = table.index.get_level_values(0).duplicated()
    notes = content.note_lines()
    for key, values, note, repeats in zip(table.index, table.to_numpy(), notes, is_repeat, strict=True):
        labels = list(key) if has_parts else [key]
        if has_parts and repeats:
            labels[0] = ""
        numbers = [cell_text(value, shown) for value in values.tolist()]
        rows.append([*(text(str(label)) for label in labels), *numbers, text(note)])
    return rows if any(content.notes) else [row[:-1] for row in rows]


def _sides(content: Content) -> list[str]:
    sides = ["left"] * content.table.index.nlevels + ["right"] * content.table.shape[1]
    return [*sides, "left"] if any(content.notes) else sides
