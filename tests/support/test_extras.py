"""A missing optional package gives a one-line error that names it."""

import importlib
import subprocess
import sys

import pytest

import fastiter as fi

DATA = {"x": [1, 2, 3, 5], "y": [2, 1, 4, 4]}


@pytest.mark.parametrize(
    ("module", "package", "use"),
    [
        ("formulaic", "formulaic", lambda: fi.ols("y ~ x", DATA)),
        ("pandas", "pandas", lambda: fi.ols("y ~ x", DATA)),
        ("pandas", "pandas", lambda: fi.ols(DATA["x"], DATA["y"]).summary().to_frame()),
        ("sklearn", "scikit-learn", lambda: importlib.import_module("fastiter.sklearn")),
    ],
)
def test_the_error_names_the_package_to_install(monkeypatch, module, package, use):
    importlib.import_module("formulaic")
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "fastiter.sklearn", raising=False)
    with pytest.raises(ImportError, match=rf"\A.*pip install {package}\Z"):
        use()


def test_plain_arrays_load_no_library_of_frames():
    code = """
import sys
import fastiter as fi
assert "scipy.sparse" not in sys.modules
fi.ols([[1], [2], [4]], [1, 3, 2], sample_weight=[1, 2, 1]).mean_interval([[3]])
assert not {"formulaic", "narwhals", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
