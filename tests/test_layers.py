import re

import pytest
from support import ROOT

SHARED = {"errors", "arrays", "checks", "progress", "tables", "catalog"}
MODELS = {"numbers", "solvers", "metrics", "data", "formulations", "estimators"}
MAY_IMPORT = {
    "numbers": set(),
    "solvers": set(),
    "metrics": {"numbers"},
    "data": {"numbers"},
    "formulations": {"numbers", "data"},
    "estimators": MODELS,
    "analysis": MODELS,
    "plots": MODELS | {"analysis"},
    "files": MODELS | {"analysis"},
    "datasets": {"numbers", "files"},
}


@pytest.mark.parametrize("part", [*MAY_IMPORT, *sorted(SHARED)])
def test_imports_go_one_way(part):
    files = [*ROOT.glob(f"fuzzymodels/{part}/**/*.py"), *ROOT.glob(f"fuzzymodels/{part}.py")]
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    assert source
    assert set(re.findall(r"from fuzzymodels(?:\.| import )(\w+)", source)) <= SHARED | MAY_IMPORT.get(part, set()) | {
        part
    }
    assert part not in ("numbers", "metrics") or "pyomo" not in source
