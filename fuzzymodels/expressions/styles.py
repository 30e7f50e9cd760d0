"""A style writes an equation or an Expr as plain text, or as LaTeX."""

import re
from collections.abc import Callable, Hashable

from fuzzymodels.common.tables import NumberFormat, formatter, latex_percent, latex_text
from fuzzymodels.expressions.expr import LEAVES, Expr
from fuzzymodels.numbers.arithmetic import TNorm
from fuzzymodels.numbers.scalar import FuzzyNumber

_LINE = 100  # An equation as text takes several lines if it has more characters than this.
_PRINTED_LINE = 62  # This many characters fit beside each other in LaTeX's article class.
_BREAK = "\n"  # A line of LaTeX may end here. No escaped name holds this character.
_SIGNS = {"*": r"\cdot", "<=": r"\le", "==": "=", "and": r"\land"}


class Style:
    """This style writes plain text."""

    def __init__(self, float_format: NumberFormat = None) -> None:
        self.digits = formatter(float_format, "{:.4g}".format)

    def number(self, value: float) -> str:
        return self.digits(value)

    def name(self, name: Hashable, part: str = "") -> str:
        return f"{name}.{part}" if part else str(name)

    def fuzzy(self, value: FuzzyNumber) -> str:
        low, high, left, right = map(self.number, value.parts)
        core = low if low == high else f"[{low}, {high}]"
        return core if value.left == value.right == 0 else self._with_spreads(core, left, right)

    def _with_spreads(self, core: str, left: str, right: str) -> str:
        return f"{core} ± {left}" if left == right else f"{core} -{left}/+{right}"

    def call(self, function: str, arguments: list[str]) -> str:
        return f"{function}({', '.join(arguments)})"

    def operation(self, sign: str, operands: list[str]) -> str:
        if sign == "+":
            return " ".join([operands[0], *map(_signed, operands[1:])])
        if sign == "**" and operands[0].startswith("-"):
            return f"({operands[0]}) ** {operands[1]}"
        return f" {sign} ".join(operands)

    def product(self, coefficient: str, term: str, tnorm: TNorm) -> str:
        return f"{coefficient} {term}"

    def sum(self, name: str, products: list[str], tnorm: TNorm) -> str:
        """The result is the whole equation of a sum of fuzzy products."""
        one_line = f"{name} = {' + '.join(products)}"
        return one_line if len(one_line) <= _LINE else f"{name} = " + f"\n{' ' * len(name)} + ".join(products)

    def system(self, equations: dict[str, str]) -> str:
        """The keys of `equations` are their left sides."""
        return "\n".join(f"{name} = {text}" for name, text in equations.items())


class LatexStyle(Style):
    """This style writes the rows of amsmath's align. Brackets keep their size, so that a line may end between them."""

    def number(self, value: float) -> str:
        text = latex_percent(self.digits(value))
        text = re.sub(r"(?<=\d),(?=\d)", "{,}", text)  # LaTeX puts a space after a bare comma.
        return re.sub(r"(?<=\d)[eE]([+-]\d+)$", lambda found: rf" \times 10^{{{int(found[1])}}}", text)

    def name(self, name: Hashable, part: str = "") -> str:
        subscript = rf"_{{\text{{{part.replace('_', ' ')}}}}}" if part else ""
        return rf"\text{{{latex_text(str(name))}}}{subscript}"

    def _with_spreads(self, core: str, left: str, right: str) -> str:
        if left == right:
            return rf"{core} \pm {left}"
        base = f"({core})" if core.endswith("}") else f"{{{core}}}"  # A spread must not seem part of an exponent.
        return f"{base}_{{-{left}}}^{{+{right}}}"

    def call(self, function: str, arguments: list[str]) -> str:
        if function == "abs":
            return rf"\lvert {arguments[0]} \rvert"
        return rf"\operatorname{{{function}}}({f',{_BREAK}'.join(arguments)})"

    def operation(self, sign: str, operands: list[str]) -> str:
        if sign == "+":
            return _BREAK.join([operands[0], *map(_signed, operands[1:])])
        if sign == "**":
            base, exponent = operands
            needs_brackets = base.startswith("-") or (r"\times" in base and not base.startswith("("))
            return (f"({base})" if needs_brackets else base) + f"^{{{exponent.replace(_BREAK, ' ')}}}"
        if sign == "*" and operands[0] == self.number(-1.0) and not operands[1].startswith("-"):
            return f"-{operands[1]}"
        # A negative factor after the first would read as a subtraction, and a power of ten as a further factor.
        later = [f"({each})" if sign in "*/" and re.match(r"-|[\d.]+ \\times", each) else each for each in operands[1:]]
        return f" {_SIGNS.get(sign, sign)} ".join([operands[0], *later])

    def product(self, coefficient: str, term: str, tnorm: TNorm) -> str:
        return rf"{coefficient} \otimes_W {term}" if tnorm == "weakest" else rf"{coefficient}\,{term}"

    def sum(self, name: str, products: list[str], tnorm: TNorm) -> str:
        plus = r"\oplus_W" if tnorm == "weakest" else "+"
        return self.system({name: f"{_BREAK}{plus} ".join(products)})

    def system(self, equations: dict[str, str]) -> str:
        room = _PRINTED_LINE - min(max(map(_printed_length, equations)), _PRINTED_LINE // 2)
        rows = []
        for name, text in equations.items():
            first, *others = text.split(_BREAK)
            lines = [first]
            for piece in others:
                if _printed_length(lines[-1] + piece) <= room:
                    lines[-1] += f" {piece}"
                else:
                    lines.append(piece)
            rows += [f"{name} &= {lines[0]}", *(rf"&\quad {line}" for line in lines[1:])]
        return " \\\\\n".join(rows)


def as_text(expr: Expr, leaf: Callable[..., str], style: Style, *, inside: bool = False) -> str:
    """`inside` says that `expr` is an operand, which needs brackets unless it is a single thing."""
    if not isinstance(expr, list):
        return style.number(expr)
    name, arguments = expr[0], expr[1:]
    if name in LEAVES:
        return leaf(*expr)
    if name.isalnum() and name != "and":
        return style.call(name, [as_text(argument, leaf, style) for argument in arguments])

    def needs_brackets(argument: Expr) -> bool:
        is_condition = isinstance(argument, list) and argument[0] in ("<", "<=", "==", "and")
        return name in ("*", "/", "**") or (is_condition and name != "and")

    if name == "*":  # A coefficient stands before its term, where its sign can join the sum's.
        arguments = sorted(arguments, key=lambda each: isinstance(each, list) and each[0] != "variable")
    text = style.operation(name, [as_text(each, leaf, style, inside=needs_brackets(each)) for each in arguments])
    return f"({text})" if inside else text


def _signed(summand: str) -> str:
    return f"- {summand[1:]}" if summand.startswith("-") else f"+ {summand}"


def _printed_length(latex: str) -> int:
    """The length is rough: a command counts as one character."""
    return len(re.sub(r"\\[a-zA-Z]+", "x", re.sub(r"\\text\{|[{}^]|(?<!\\)_", "", latex)))
