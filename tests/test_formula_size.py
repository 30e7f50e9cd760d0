"""A formula's terms are counted while it is expanded."""

import pytest
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import Term

import fuzzymodels as fm
from fuzzymodels.data.syntax import parse

COLUMNS = tuple(f"x{number}" for number in range(30))


@pytest.mark.parametrize("text", ["(.)**4", "(.)^30", "(.)**2 * (.)**2", "(.):(.):(.):(.):(.)", "*".join(COLUMNS)])
def test_too_many_terms_are_refused_before_they_are_all_made(text, monkeypatch):
    made, multiply = [], Term.__mul__
    monkeypatch.setattr(Term, "__mul__", lambda first, second: made.append(1) or multiply(first, second))
    with pytest.raises(fm.InputError, match="limit is 5,000"):
        parse(text, COLUMNS)
    assert 0 < len(made) < len(COLUMNS) ** 4 / 10


def test_a_high_power_of_few_terms_has_few_terms():
    assert len(parse("(.)**40", COLUMNS[:5]).terms) == 2**5 - 1


@pytest.mark.parametrize(
    "text", ["(c + a + b + d)**3", "(b + a:c + d)^2 - b:d", "(b + a)*(d + c)*a", "(b + a):(a + c)/d"]
)
def test_the_terms_and_their_order_are_formulaics(text):
    expected = sorted(DefaultFormulaParser(include_intercept=False).get_terms(text).root, key=lambda term: term.degree)
    found = [":".join(factor.label for factor in term) for term in parse(text, tuple("abcd")).terms]
    assert found == [str(term) for term in expected]


@pytest.mark.parametrize("power", ["0", "1.5", "c"])
def test_a_power_is_a_positive_integer(power):
    with pytest.raises(fm.InputError):
        parse(f"(a + b)**{power}", tuple("abc"))
