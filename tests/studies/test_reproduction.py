"""The reproduction command and the manual's example scripts."""

import csv
import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread
from numpy.testing import assert_allclose, assert_array_less
from scipy.special import stdtrit

import fastiter as fi
from fastiter.studies import reproduction
from fastiter.studies.__main__ import main
from tests.studies import looped

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
KEYS = ("point", "rows", "r2", "rho", "criterion", "method")
REPLICATIONS, REFERENCE_REPLICATIONS = 500, 4000


def read(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reproduction") / "new folder"
    main(["--out", str(folder), "--replications", str(REPLICATIONS), "--seed", "1"])
    return folder


def test_every_figure_is_drawn(out):
    names = [f"paper_{name}" for name in (*range(1, 9), "coefficient")]
    names += [f"slides_{name}" for name in ("growth", "estimates", "risk")]
    assert {path.stem for path in out.glob("*.png")} == set(names)
    assert all(imread(path).std() > 0.05 for path in out.glob("*.png"))


def test_the_exact_intervals_cover_and_appear_once(out):
    rows = read(out / "coverage.csv")
    assert len({tuple(row[key] for key in KEYS) for row in rows}) == len(rows) == 21 * 3 * 17
    for method in ("guided", "full"):
        for point in ("random", "ones", "last"):
            own = [row for row in rows if (row["method"], row["point"]) == (method, point)]
            assert len(own) == 21
            error = np.sqrt(0.95 * 0.05 / (21 * REPLICATIONS))
            assert abs(column(own, "coverage").mean() - 0.95) < 4 * error


def test_coverage_agrees_with_an_independent_simulation(out, reference):
    theirs = read(reference / "coverage.csv")
    by_key = {tuple(row[key] for key in KEYS): row for row in read(out / "coverage.csv")}
    ours = [by_key[tuple(row[key] for key in KEYS)] for row in theirs]
    series = np.array([" ".join(row[k] for k in ("point", "criterion", "method")) for row in ours])
    inflation = 1 + REPLICATIONS / REFERENCE_REPLICATIONS
    for name in ("coverage", "left", "right", "length"):
        gap, share = column(ours, name) - column(theirs, name), column(theirs, name)
        variance = share * (1 - share) / REPLICATIONS
        variance = inflation * (column(ours, "length_se") ** 2 if name == "length" else variance)
        assert_array_less(np.abs(gap), 5 * np.sqrt(variance))
        # Pooled over the 21 designs, a much smaller systematic error would show.
        for label in set(series):
            own = series == label
            assert abs(gap[own].sum()) < 4 * np.sqrt(variance[own].sum()), (name, label)


def test_the_study_equals_a_numpy_loop_on_the_same_data():
    samples = []

    def design(rng, count):
        samples.append(fi.studies.li_zou(35)(rng, count))
        return samples[-1]

    methods = ["guided", "full", *reproduction.METHODS]
    methods = fi.studies.intervals(
        methods, reproduction.CRITERIA, l2_ratio=0.5, cov_type="classical"
    )
    study = fi.studies.coverage(design, methods, replications=30, rng=0)
    (sample,), rng = samples, np.random.default_rng(0)
    critical = stdtrit(35 - looped.SIZES, 0.975)
    limits = [
        looped.replication(rng, np.insert(X, 0, 1, axis=1), y, contrasts, critical)
        for X, y, contrasts in zip(sample.X, sample.y, sample.contrasts, strict=True)
    ]
    lengths, drawn = (
        np.diff(limits).mean(axis=0).ravel(),
        np.char.endswith(study["method"], "strap"),
    )
    assert_allclose(study["length"][~drawn], lengths[~drawn], rtol=1e-6)
    assert_allclose(study["length"][drawn], lengths[drawn], atol=0.04)


def test_the_slides_estimator_has_the_risk_that_its_matrices_give(out):
    rows = [row for row in read(out / "risk.csv") if row["method"] == "as printed"]
    assert [(row["eta"], row["columns"]) for row in rows] == [
        ("0.05", "2"),
        ("0.2", "2"),
        ("0.1", "4"),
    ]
    for row in rows:
        design = fi.studies.neblik(float(row["eta"]), int(row["columns"]))
        sample = design(np.random.default_rng(0), 2000)
        A = np.insert(sample.X, 0, 1, axis=2)
        values, vectors = np.linalg.eigh(A.mT @ A)
        left = (1 - 0.0025 * values) ** 1001
        risks = ((left * (sample.params @ vectors)) ** 2 + 9 * (1 - left) ** 2 / values).sum(axis=1)
        assert abs(float(row["mse"]) - risks.mean()) < 4 * float(row["mse_se"])


def test_without_matplotlib_it_says_so_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    with pytest.raises(SystemExit, match=r"^error: [^\n]*pip install matplotlib$"):
        main(["--out", str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("option", ["--replications=1", "--seed=-1"])
def test_bad_options_are_named(tmp_path, capsys, option):
    with pytest.raises(SystemExit):
        main(["--out", str(tmp_path), option])
    assert f"{option.partition('=')[0]} must be" in capsys.readouterr().err


def test_a_file_in_place_of_the_folder_is_one_line(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(SystemExit, match=r"^error: .*taken"):
        main(["--out", str(tmp_path / "taken")])


def test_house_prices_match_r(reference):
    _, fit, (wald, mata, *_) = runpy.run_path(EXAMPLES / "house_prices.py")["analyse"](
        reference / "r/property.csv"
    )
    results = json.loads((reference / "r/qp_nested_property.json").read_text("utf-8"))
    (expected,) = (case for case in results["mmae"] if case["alpha"] == 0.5)
    assert_allclose(fit.weights, expected["weight"], atol=1e-7)
    for interval, name in ((wald, "wald95"), (mata, "mata95")):
        limits = np.transpose(list(interval))[results["prediction_rows"]]
        assert_allclose(limits, expected[name], rtol=1e-6)


def test_the_manual_has_every_picture_that_its_script_draws(out, tmp_path, monkeypatch):
    houses = tmp_path / "houses.csv"
    heading = ",".join(["y", *(f"x{j}" for j in range(1, 10))])
    np.savetxt(houses, np.random.default_rng(0).random((24, 10)), delimiter=",", header=heading)
    arguments = ["", f"--out={tmp_path}", f"--houses={houses}", "--replications=20"]
    monkeypatch.setattr(sys, "argv", arguments)
    monkeypatch.syspath_prepend(EXAMPLES)
    # The reproduction has been drawn once already.
    monkeypatch.setattr(reproduction, "reproduce", lambda *_: ())
    runpy.run_path(EXAMPLES / "figures.py", run_name="__main__")
    drawn = {path.name for folder in (tmp_path, out) for path in folder.glob("*.png")}
    kept = {path.name for path in (EXAMPLES.parent / "figures").glob("*.png")}
    assert len(drawn) == 19
    assert drawn <= kept
