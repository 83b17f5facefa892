import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pandas as pd
import pytest

from harness.data.synthetic import two_types

POISSON = """
import numpy as np
import harness

@harness.simulator("mysim")
def mysim(train, n_cells, rng):
    counts = train.X.toarray()
    libraries = rng.choice(counts.sum(axis=1), n_cells)
    return rng.poisson(np.outer(libraries * 1.0, counts.sum(axis=0) / counts.sum()))
"""


class Project:
    """A user's folder, with a small dataset, in which `scharness` is run as they would run it."""

    poisson = POISSON

    def __init__(self, path):
        self.path = Path(path)
        data = two_types(160, 0, n_genes=300)
        data.obs["batch"] = pd.Categorical(["x", "x", "y", "y"] * 40)
        data.write_h5ad(self.path / "small.h5ad")
        self.write("pytest.ini", "[pytest]\nsc_data = small.h5ad\n")

    def write(self, name, text):
        (self.path / name).write_text(textwrap.dedent(text))

    def command(self, *arguments, **options):
        done = subprocess.run(
            [sys.executable, "-m", "harness", *map(str, arguments)],
            cwd=self.path,
            capture_output=True,
            text=True,
            timeout=600,
            **options,
        )
        print(done.stdout, done.stderr)
        result = pytest.RunResult(done.returncode, done.stdout.splitlines(), done.stderr.splitlines(), 0)
        result.text = " ".join((done.stdout + done.stderr).split())
        return result

    def run(self, *arguments):
        return self.command("run", *arguments)

    def records(self, out="reports/results", **fields):
        files = sorted((self.path / out / "records").glob("*.json"))
        records = [json.loads(file.read_text(), parse_constant=pytest.fail) for file in files]
        return [r for r in records if all(r[field] == value for field, value in fields.items())]

    def ranking(self, out="reports/results"):
        return pd.read_csv(self.path / out / "ranking.csv").set_index("method")


@pytest.fixture(scope="module", autouse=True)
def outside_any_xdist_worker():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PYTEST_XDIST_WORKER", "PYTEST_XDIST_WORKER_COUNT", "PYTEST_CURRENT_TEST"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    # Not pytester's folder: it unloads the modules that a test imports, which numba does not survive.
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.fixture(scope="module")
def module_project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project"))
