"""The options' types allow what the fits allow, and a type checker rejects the rest."""

import re
from pathlib import Path

import pytest

from fastiter.averaging.criteria import CRITERIA
from fastiter.inference.covariances.choice import COVARIANCES
from fastiter.shrinkage.tuning import THRESHOLDS
from fastiter.support import names

PROGRAM = """\
import fastiter as fi

X, y = fi.datasets.longley()
fi.ridge(X, y, penalty="gcv", cov_type="hc3", missing="drop")
fi.average(X, y, criterion="aicc").conf_int(method="mata")
fi.ridge(X, y, penalty="gvc")  # wrong
fi.ols(X, y, cov_type="hc4")  # wrong
fi.iterate(X, y, solver="spectrum")  # wrong
fi.compare(X, y, missing="omit")  # wrong
fi.average(X, y, criterion="aiccc")  # wrong
fi.glm(X, y, family="poison")  # wrong
fi.candidates(X, y).weights("aiccc")  # wrong
fi.average(X, y).conf_int(method="meta")  # wrong
"""


def test_the_types_list_what_the_code_knows():
    assert set(names.values_of(names.CriterionName)) == set(CRITERIA)
    assert set(names.values_of(names.CovType)) == set(COVARIANCES)
    assert set(names.values_of(names.Rule)) > set(THRESHOLDS)


def test_mypy_rejects_each_misspelt_option(tmp_path, monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    monkeypatch.chdir(Path(__file__).parents[2])
    (program := tmp_path / "program.py").write_text(PROGRAM)
    report, _, _ = mypy.run([str(program)])
    wrong = [n for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")]
    assert [int(n) for n in re.findall(r"program.py:(\d+): error: ", report)] == wrong
