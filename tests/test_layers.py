import re

import pytest
from support import ROOT

SHARED = ["common", "matrices"]
CORE = ["numbers", "expressions", "solvers", "metrics", "data"]
CORE += ["responses", "declaration", "engine", "search", "summary"]
ORDER = [*SHARED, *CORE, "core", "models", "analysis", "forecasting", "decisions", "plots", "files", "datasets", "cli"]
INSIDES = {"declaration", "engine", "search", "models"}
FORBIDDEN = {"solvers": {"numbers"}, "metrics": {"solvers"}, "data": {"solvers"}}
FORBIDDEN |= dict.fromkeys(["analysis", "forecasting", "decisions", "plots", "files", "datasets", "cli"], INSIDES)


def source_of(part):
    files = [*ROOT.glob(f"fuzzymodels/{part}/**/*.py"), *ROOT.glob(f"fuzzymodels/{part}.py")]
    return "".join(file.read_text(encoding="utf-8") for file in files)


@pytest.mark.parametrize("part", ORDER)
def test_imports_go_one_way(part):
    source = source_of(part)
    allowed = {*SHARED, *ORDER[: ORDER.index(part) + 1], "__version__"} - FORBIDDEN.get(part, set())
    assert source
    assert set(re.findall(r"from fuzzymodels(?:\.| import )(\w+)", source)) <= allowed
    assert part not in ("numbers", "metrics", "data") or "pyomo" not in source


@pytest.mark.parametrize("part", ["analysis", "forecasting", "decisions", "plots", "files"])
def test_what_follows_a_fit_asks_for_no_class(part):
    assert re.findall(r"isinstance\([^)]*Regressor", source_of(part)) == []


def test_a_method_uses_only_the_public_steps():
    source = source_of("models")
    assert re.findall(r"from fuzzymodels\.(?:engine|solvers|declaration|core\.)\S*", source) == []
    assert re.findall(r"    def _[a-z]\w*\(self|\._[a-z]\w*", source) == []


def test_every_part_has_its_place():
    assert {path.stem for path in ROOT.glob("fuzzymodels/[a-z]*") if path.suffix in ("", ".py")} == set(ORDER)
