"""Every other public call, through each way in, from tiny to large. Each includes its fit."""

from functools import partial
from operator import attrgetter

import numpy as np
import pandas
import polars
import statsmodels.formula.api as smf
from statsmodels.stats.outliers_influence import variance_inflation_factor

import fastiter
from tests import reference as twins

from .. import peers, problems
from ..problems import collinear, dense
from .agreement import close, prints, same_but_for_the_draws, similar_fit
from .case import Case, Fastiter, Rival, limits, mirrored, serial, twin
from .jobs import LSTSQ, RIDGE_CV, paper_interval

PARAMS, SE = attrgetter("params"), attrgetter("se")
# Either side loses digits in proportion to the condition number.
ILL_CONDITIONED = close(1e-6)


def sized(make, *shape, **options):
    """Return a case's size label and data."""
    label = " × ".join(f"{length:,}" for length in (*options.get("batch", ()), *shape))
    return label, partial(make, *shape, **options)


def fit(function, read=PARAMS, nested=None, **options):
    """Return a call that fits and reads one result, over `nested(start)` candidates if given."""

    def call(library, X, y):
        models = {} if nested is None else {"models": library.nested(nested)}
        return read(getattr(library, function)(X, y, **models, **options))

    return call


def conf_int(**options):
    return lambda fitted: limits(fitted.conf_int(**options))


def statsmodels(read, **options):
    return Rival("statsmodels", lambda X, y: read(peers.statsmodels_ols(X, y, **options)))


def summary(function, T, p, *rivals):
    """The twin works out the table's figures, but does not format them."""

    def figures(fitted):
        intervals = [] if function == "ridge" else [fitted.conf_int(), fitted.pvalues]
        return fitted.params, fitted.se, *intervals

    return Case(
        f"{function}, summary",
        *sized(dense, T, p),
        partial(fit(function, lambda fitted: str(fitted.summary())), serial),
        twin(partial(fit(function, figures), twins), lambda text, got, *_: prints(text, got[0])),
        rivals,
    )


def both_print_the_fit(ours, theirs, X, y):
    for text in (ours, theirs):
        prints(text, peers.lstsq(X, y))


def adapter(estimator, function, T, p, *rivals):
    return Case(
        estimator,
        *sized(dense, T, p),
        lambda X, y: peers.linear_params(getattr(fastiter.sklearn, estimator)().fit(X, y)),
        twin(partial(fit(function), twins)),
        rivals,
    )


def formula_data(T, p):
    table, y = problems.frame(pandas, T, p)
    return "y ~ " + " + ".join(table), table.assign(y=y)


def merged_halves(X, y):
    half = len(y) // 2
    merged = serial.compress(X[:half], y[:half]) + serial.compress(X[half:], y[half:])
    return serial.ols(merged).params


def candidate_steps(library, X, y):
    fitted = library.candidates(X, y)
    return fitted.average(library.ic_weights(2 * fitted.k - 2 * fitted.loglik)).params


def statsmodels_vif(X, _):
    A = peers.with_ones(X)
    return [variance_inflation_factor(A, j) for j in range(1, A.shape[1])]


def replicates(*batch):
    estimates, se, weights, _ = problems.mixture(*batch)
    noise = np.random.default_rng(1).standard_normal((*estimates.shape, 1000))
    return estimates[..., None] + se[..., None] * noise, weights


# fmt: off
SHAPES = [
    mirrored("ols", *sized(dense, 20, 3), fit("ols"), LSTSQ),
    mirrored("ols", *sized(dense, 2_000_000, 50), fit("ols"), LSTSQ),
    mirrored("ols", *sized(dense, 5000, 2000), fit("ols")),
    mirrored("ols, Fortran order", *sized(dense, 30_000, 37, order="F"), fit("ols"), LSTSQ),
    mirrored("ols, sorted dummies", *sized(problems.panel, 200_000, 40), fit("ols"), LSTSQ),
    mirrored("ols, collinear", *sized(collinear, 50_000, 40), fit("ols"), LSTSQ),
    mirrored(
        "ols, weighted", *sized(problems.weighted, 100_000, 20),
        lambda fi, X, y, w: fi.ols(X, y, sample_weight=w).params,
    ),
    mirrored("ols, no intercept", *sized(dense, 20_000, 330), fit("ols", intercept=False)),
    mirrored("ridge", *sized(dense, 20, 3), fit("ridge"), RIDGE_CV),
    mirrored("ridge, wide", *sized(dense, 200, 100_000), fit("ridge"), RIDGE_CV),
    mirrored("iterate", *sized(dense, 2_000_000, 50), fit("iterate")),
    mirrored("iterate", *sized(dense, 5000, 2000), fit("iterate")),
    mirrored("iterate, wide", *sized(dense, 200, 100_000), fit("iterate")),
    mirrored("iterate, wide", *sized(dense, 12, 200_000), fit("iterate")),
    mirrored("iterate, wide, unscaled", *sized(dense, 90, 4000), fit("iterate", scale=False)),
    mirrored(
        "iterate, wide, as published", *sized(dense, 20, 50_000),
        fit("iterate", n=100, scale=False, intercept=False),
    ),
    mirrored(
        "ridge, cond(X′X) near 700,000", *sized(dense, 1000, 300, own_share=2e-3), fit("ridge"),
        RIDGE_CV,
    ),
    mirrored("iterate, square", *sized(dense, 60, 60), fit("iterate")),
    mirrored("iterate, unscaled", *sized(dense, 1000, 400), fit("iterate", scale=False)),
    mirrored(
        "iterate, two columns alike", *sized(problems.two_alike, 500, 120), fit("iterate"),
        agree=ILL_CONDITIONED,
    ),
    mirrored("iterate, gcv", *sized(dense, 1200, 700), fit("iterate", n="gcv")),
    mirrored(
        "iterate, collinear, n = 100", *sized(collinear, 600, 300), fit("iterate", n=100),
        agree=ILL_CONDITIONED,
    ),
    mirrored(
        "iterate, collinear, Fortran order", *sized(collinear, 20_000, 60, order="F"),
        fit("iterate"), agree=ILL_CONDITIONED,
    ),
    mirrored(
        "iterate, all threads", *sized(dense, 200_000, 100), fit("iterate"),
        library=Fastiter(workers=-1), blas_threads=None,
    ),
    mirrored(
        "iterate, doubling, n = 100,000", *sized(dense, 1000, 60, own_share=0.01),
        fit("iterate", n=100_000, solver="doubling"),
    ),
    Case(
        "iterate, sparse, cv", *sized(problems.sparse, 10_000, 1000),
        partial(fit("iterate"), serial), twin(partial(fit("krylov"), twins), similar_fit),
    ),
    mirrored("average", *sized(dense, 20, 3), fit("average")),
    mirrored("average, nested", *sized(dense, 100_000, 50), fit("average", nested=0)),
    mirrored(
        "average, collinear", *sized(collinear, 300, 12), fit("average"), agree=ILL_CONDITIONED
    ),
    mirrored(
        "average, listed", *sized(dense, 500, 30),
        fit("average", models=np.random.default_rng(0).random((100, 30)) < 0.5),
    ),
]

RULES_AND_CRITERIA = [
    *(
        mirrored(f"iterate, {rule}", *sized(dense, 400, 25, own_share=0.1), fit("iterate", n=rule))
        for rule in ("gcv", "cp", "cv", "discrepancy", "trace", "mcdonald-galarneau", "average")
    ),
    mirrored("ridge, cv", *sized(dense, 20_000, 30), fit("ridge", penalty="cv")),
    *(
        mirrored(f"average, {name}", *sized(dense, 150, 9), fit("average", criterion=name))
        for name in ("mma", "jma", "hrcp", "aic", "bic")
    ),
]

INFERENCE = [
    mirrored(
        "ols, conf_int", *sized(dense, 100, 8), fit("ols", conf_int()),
        statsmodels(lambda fitted: fitted.conf_int().T),
    ),
    mirrored(
        "ols, HC3 errors", *sized(dense, 50_000, 30), fit("ols", SE, cov_type="hc3"),
        statsmodels(attrgetter("bse"), cov_type="HC3"),
    ),
    mirrored(
        "ols, prediction_interval", *sized(dense, 10_000, 15),
        lambda fi, X, y: limits(fi.ols(X, y).prediction_interval(X)),
        statsmodels(lambda fitted: fitted.get_prediction().conf_int(obs=True).T),
    ),
    mirrored("iterate, guided conf_int", *sized(dense, 100, 8), fit("iterate", conf_int())),
    mirrored(
        "average, pvalues, HC3", *sized(dense, 100, 8),
        fit("average", attrgetter("pvalues"), cov_type="hc3"),
    ),
    mirrored(
        "average, AICc, cov", *sized(dense, 200, 12),
        fit("average", attrgetter("cov"), criterion="aicc"),
    ),
    *(
        mirrored(
            f"average, {method} conf_int", *sized(dense, 100, 8),
            fit("average", conf_int(method=method)),
        )
        for method in ("guided", "full", "wald", "mata", "mata-z")
    ),
    mirrored(
        "average, bootstrap-t interval", "65 × 10", problems.paper,
        lambda fi, X, y, new: limits(
            fi.average(X, y).mean_interval(new, method="bootstrap-t", rng=0)
        ),
        agree=same_but_for_the_draws,
    ),
    summary(
        "ols", 100, 8,
        Rival(
            "statsmodels", lambda X, y: str(peers.statsmodels_ols(X, y).summary()),
            both_print_the_fit,
        ),
    ),
    summary("iterate", 100, 8),
    summary("average", 100, 8),
]

PIECES = [
    mirrored("candidates and ic_weights", *sized(dense, 120, 10), candidate_steps),
    mirrored(
        "simplex_weights", "T = 300, M = 1024", partial(problems.subset_residuals, 300, 10),
        lambda fi, residuals, k, sigma2: fi.simplex_weights(residuals, sigma2 * k),
    ),
    mirrored(
        "wald_interval", "10,000 × 8", partial(problems.mixture, 10_000),
        lambda fi, estimates, se, w, df: limits(fi.wald_interval(estimates, se, w, df=df)),
    ),
    mirrored(
        "wald_interval, normal", "40,000 × 2", partial(problems.mixture, 40_000, M=2),
        lambda fi, estimates, se, w, _: limits(fi.wald_interval(estimates, se, w)),
    ),
    mirrored(
        "mata_cdf and mata_pdf", "10,000 × 8", partial(problems.mixture, 10_000),
        lambda fi, estimates, se, w, df: [
            curve(0.5, estimates, se, w, df=df) for curve in (fi.mata_cdf, fi.mata_pdf)
        ],
    ),
    mirrored(
        "mata_pdf, normal", "20,000 × 2", partial(problems.mixture, 20_000, M=2),
        lambda fi, estimates, se, w, _: fi.mata_pdf(0.5, estimates, se, w),
    ),
    mirrored(
        "bootstrap_interval", "50 × 8 × 1,000", partial(replicates, 50),
        lambda fi, draws, w: limits(fi.bootstrap_interval(draws, w)),
    ),
    mirrored(
        "iteration_matrix", "2,000 × 40", lambda: problems.with_full_step(*dense(2000, 40)),
        lambda fi, X, _, alpha: fi.iteration_matrix(X, 100, alpha=alpha),
    ),
    mirrored(
        "iteration_matrix", *sized(dense, 900, 210), lambda fi, X, _: fi.iteration_matrix(X, 50)
    ),
    mirrored(
        "doubling, collinear", *sized(collinear, 3000, 85), lambda fi, X, _: fi.doubling(X, 12)
    ),
    Case(
        "theory.moments", *sized(dense, 100, 8),
        lambda X, y: fastiter.theory.moments(X, y[:8], 1.0, n=100).mse,
        twin(lambda X, y: twins.moments(X, y[:8], 1.0, n=100).mse),
    ),
    Case(
        "compress, merge and ols", *sized(dense, 100_000, 25), merged_halves,
        twin(partial(fit("ols"), twins)), (LSTSQ,),
    ),
    Case(
        "collinearity", *sized(dense, 2000, 20), lambda X, _: serial.collinearity(X).vif,
        twin(lambda X, _: twins.collinearity(X).vif), (Rival("statsmodels", statsmodels_vif),),
    ),
]

WAYS_IN = [
    mirrored("iterate, pandas", *sized(partial(problems.frame, pandas), 100, 8), fit("iterate")),
    mirrored("ols, polars", *sized(partial(problems.frame, polars), 200_000, 20), fit("ols")),
    Case(
        "ols, formula", *sized(formula_data, 1000, 8), partial(fit("ols"), serial),
        peers=(Rival("statsmodels", lambda *data: smf.ols(*data).fit().params),),
    ),
    adapter("IterationRegressor", "iterate", 100, 8, RIDGE_CV),
    adapter("ModelAverageRegressor", "average", 100, 8),
    mirrored("batch ols, se", *sized(dense, 30, 4, batch=(10_000,)), fit("ols", SE)),
    mirrored("batch iterate", *sized(dense, 50, 5, batch=(2000,)), fit("iterate")),
    mirrored(
        "ols, se, 20,000 responses", "40 × 3", partial(problems.responses, 40, 3, 20_000),
        fit("ols", SE),
    ),
    mirrored(
        "ols, 20,000 responses", "10 × 1", partial(problems.responses, 10, 1, 20_000), fit("ols")
    ),
    mirrored(
        "ols, collinear, 50 responses", "300 × 50",
        partial(problems.responses, 300, 50, 50, own_share=1e-8), fit("ols"), agree=ILL_CONDITIONED,
    ),
    Case(
        "compress and ols, collinear, 50 responses", "300 × 50",
        partial(problems.responses, 300, 50, 50, own_share=1e-8),
        lambda X, Y: serial.ols(serial.compress(X, Y)).params,
        twin(partial(fit("ols"), twins), ILL_CONDITIONED),
    ),
    mirrored(
        "iterate, discrepancy, 3,000 responses", "80 × 15",
        partial(problems.responses, 80, 15, 3000), fit("iterate", n="discrepancy"),
    ),
    mirrored(
        "ridge, 2,000 responses", "200 × 20", partial(problems.responses, 200, 20, 2000),
        fit("ridge"),
    ),
    mirrored(
        "average, nested, 2,000 responses", "200 × 20", partial(problems.responses, 200, 20, 2000),
        fit("average", nested=0),
    ),
    mirrored(
        "batch average, Wald interval", "2,000 × 65 × 10", partial(problems.paper, 2000),
        partial(paper_interval, method="wald"),
    ),
]
# fmt: on

SWEEP = [*SHAPES, *RULES_AND_CRITERIA, *INFERENCE, *PIECES, *WAYS_IN]
