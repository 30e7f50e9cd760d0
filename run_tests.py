"""Make an environment in .test-env, install the project there and run the tests. Arguments go to pytest.

With micromamba, mamba or conda on PATH, the environment also has cyipopt and the programs ipopt, glpsol and cbc from
conda-forge. Otherwise it is a plain virtual environment. Ipopt's tests then run on the Ipopt in CasADi's wheel, and
the tests that need one of those programs are reported as skipped.
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
CONDA = next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None)
PREFIX = ROOT / ".test-env" / ("conda" if CONDA else "venv")
PROGRAMS = [PREFIX, PREFIX / "Scripts", PREFIX / "Library" / "bin"] if os.name == "nt" else [PREFIX / "bin"]


def run(*command: object) -> None:
    path = os.pathsep.join([*map(str, PROGRAMS), os.environ.get("PATH", "")])
    if status := subprocess.call([str(word) for word in command], cwd=ROOT, env=os.environ | {"PATH": path}):
        sys.exit(status)


def main() -> None:
    finished = PREFIX / "created"  # an interrupted attempt leaves no mark, and is made again
    if not finished.exists():
        shutil.rmtree(PREFIX, ignore_errors=True)
        if CONDA:
            # Left to itself, conda may pick a BLAS that takes twice as long on large fits.
            packages = ["python=3.12", "pip", "cyipopt", "glpk", "coin-or-cbc", "libblas=*=*openblas"]
            channel = ["--override-channels", "-c", "conda-forge"]
            run(CONDA, "create", "--yes", "--quiet", "--prefix", PREFIX, *channel, *packages)
        else:
            venv.create(PREFIX, with_pip=True)
        finished.touch()
    python = shutil.which("python", path=os.pathsep.join(map(str, PROGRAMS)))
    run(python, "-m", "pip", "install", "--quiet", "--editable", ".[test]")
    run(python, "-m", "pytest", "--numprocesses", "auto", *sys.argv[1:])


if __name__ == "__main__":
    main()
