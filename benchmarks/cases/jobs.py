"""The headline jobs, each with the speed-up that it must reach and the one it aims for."""

from functools import partial

from tests import reference as twins

from .. import peers, problems
from . import startup
from .agreement import close, prints, same_but_for_the_draws, similar_fit
from .case import Case, Fastiter, Rival, limits, mirrored, serial, twin

REPLICATIONS = 5000
LOOPED = 250  # of those, the number that the Python loop does
CLASSICAL = {"cov_type": "classical"}  # where the peer's errors are

RIDGE_CV = Rival("scikit-learn RidgeCV, 50 penalties", peers.ridge_cv, similar_fit)
LSTSQ = Rival("numpy.linalg.lstsq", peers.lstsq)
IMPORT_SKLEARN = Rival(
    "import sklearn.linear_model", startup.import_sklearn, startup.first_use_is_right
)


def paper_average(library, X, y):
    return library.average(X, y, models=library.nested(problems.PAPER_ALWAYS), **CLASSICAL)


def paper_interval(library, X, y, new, method="mata"):
    return limits(paper_average(library, X, y).mean_interval(new, method=method))


def paper_loop(agree):
    def run(*data):
        return peers.paper_loop(*(values[:LOOPED] for values in data))

    return Rival("a loop of NumPy fits, quadprog and brentq", run, agree, LOOPED / REPLICATIONS)


def same_first_limits(ours, theirs, *_):
    close()([limit[:LOOPED] for limit in ours], theirs)


def loop_gives_mata(_, theirs, *data):
    same_first_limits(paper_interval(serial, *data), theirs)


def fitted_paper():
    X, y, new = problems.paper()
    return {library: paper_average(library, X, y) for library in (serial, twins)}, X, y, new


def small_and_large():
    return problems.dense(200, 12), problems.dense(200, 20)


def loop_gives_aicc(_, theirs, small, __):
    close()(serial.average(*small, criterion="aicc").params, theirs)


def mmae_weights(terms, reach, goal):
    return mirrored(
        "mmae_weights",
        f"T = 200, M = {2**terms}",
        partial(problems.subset_residuals, 200, terms),
        lambda fi, residuals, k, sigma2: fi.mmae_weights(residuals, k, sigma2),
        Rival("quadprog", peers.quadprog_weights),
        Rival("DAQP", peers.daqp_weights, close(1e-5)),  # its own tolerance is 1e-6
        job=7, reach=reach, goal=goal,
    )  # fmt: skip


# fmt: off
JOBS = [
    mirrored(
        "iterate, richardson, n = 1000", "50 × 5", partial(problems.dense, 50, 5, own_share=0.01),
        lambda fi, X, y: fi.iterate(X, y, n=1000, solver="richardson").params,
        Rival("a NumPy loop on the Gram matrix", partial(peers.gram_loop, n=1000)),
        job=1, reach=30, goal=100,
    ),
    mirrored(
        "iterate", "50 × 5", partial(problems.dense, 50, 5),
        lambda fi, X, y: fi.iterate(X, y).params, RIDGE_CV,
        job=2, reach=40, goal=150,
    ),
    mirrored(
        "iterate", "200,000 × 100", partial(problems.dense, 200_000, 100),
        lambda fi, X, y: fi.iterate(X, y).params, RIDGE_CV,
        job=3, reach=25, goal=100,
    ),
    mirrored(
        "ridge", "200,000 × 100", partial(problems.dense, 200_000, 100),
        lambda fi, X, y: fi.ridge(X, y).params, RIDGE_CV,
        job=3, reach=25, goal=100,
    ),
    mirrored(
        "ols", "200,000 × 100", partial(problems.dense, 200_000, 100),
        lambda fi, X, y: fi.ols(X, y).params, LSTSQ,
        job=4, reach=12, goal=40,
    ),
    Case(
        "iterate, sparse, n = 10,000", "50,000 × 10,000",
        lambda: problems.with_full_step(*problems.sparse(50_000, 10_000)),
        lambda X, y, alpha: serial.iterate(X, y, n=10_000, alpha=alpha, scale=False).params,
        twin(lambda X, y, alpha: twins.krylov(X, y, n=10_000, alpha=alpha, scale=False).params),
        (Rival("a SciPy Landweber loop", partial(peers.landweber_loop, n=10_000)),),
        job=5, reach=55, goal=150,
    ),
    mirrored(
        # Conditioned so that the recursion is still converging at its twentieth step.
        "doubling, 20 steps", "5,000 × 100",
        lambda: problems.with_full_step(*problems.dense(5000, 100, own_share=1e-3)),
        lambda fi, X, _, alpha: fi.doubling(X, 20, alpha=alpha),
        Rival("the recursion in NumPy", lambda X, _, alpha: peers.doubling_loop(X, alpha, 20)),
        job=6, reach=10, goal=25,
    ),
    mmae_weights(terms=3, reach=1.5, goal=5),
    mmae_weights(terms=6, reach=4, goal=10),
    mmae_weights(terms=9, reach=150, goal=500),
    mirrored(
        "mata_interval", "M = 8", problems.mixture,
        lambda fi, estimates, se, w, df: limits(fi.mata_interval(estimates, se, w, df=df)),
        Rival("SciPy brentq on stdtr", peers.brentq_mata),
        job=8, reach=20, goal=50,
    ),
    mirrored(
        "bootstrap interval, 1,000 draws", "65 × 10", fitted_paper,
        lambda fi, fits, X, y, new: limits(fits[fi].mean_interval(new, method="bootstrap", rng=0)),
        Rival(
            "vectorised NumPy refits",
            lambda fits, *data: peers.bootstrap_refits(*data, fits[twins].weights, draws=1000),
            same_but_for_the_draws,
        ),
        agree=same_but_for_the_draws, job=9, reach=25, goal=150,
    ),
    mirrored(
        "batch average, MATA interval", f"{REPLICATIONS:,} × 65 × 10",
        partial(problems.paper, REPLICATIONS), paper_interval, paper_loop(same_first_limits),
        job=10, reach=85, goal=200,
    ),
    mirrored(
        "batch average, guided interval", f"{REPLICATIONS:,} × 65 × 10",
        partial(problems.paper, REPLICATIONS), partial(paper_interval, method="guided"),
        paper_loop(loop_gives_mata),
        job=11, reach=35, goal=100,
    ),
    mirrored(
        "average, all subsets, AICc", "200 × 12", partial(problems.dense, 200, 12),
        lambda fi, X, y: fi.average(X, y, criterion="aicc", **CLASSICAL).params,
        Rival("a statsmodels loop", peers.statsmodels_subsets),
        job=12, reach=1200, goal=5000,
    ),
    mirrored(
        "average, a million subsets", "200 × 20", small_and_large,
        lambda fi, _, large: fi.average(*large, **CLASSICAL).params,
        Rival(
            "the statsmodels loop at 200 × 12",
            lambda small, _: peers.statsmodels_subsets(*small),
            loop_gives_aicc,
        ),
        job=13, reach=2.2, goal=20,
    ),
    Case(
        "batch average, MATA interval, two threads", "20,000 × 65 × 10",
        partial(problems.paper, 20_000), partial(paper_interval, Fastiter(workers=2)),
        peers=(Rival("one thread", partial(paper_interval, serial), close(0)),),
        # A virtual machine's cores come to share a cache only after some seconds of work together.
        job=14, reach=1.5, goal=1.9, rounds=300,
    ),
    Case(
        "new process, cache warm", "50 × 5", tuple, startup.first_use, peers=(IMPORT_SKLEARN,),
        job=15, reach=0.8, goal=2, rounds=3,
    ),
    Case(
        "new process, cache empty", "50 × 5", tuple, startup.first_use_uncached,
        peers=(IMPORT_SKLEARN,), job=16, reach=0.04, goal=0.25, rounds=2,
    ),
    Case(
        "average and summary, a million subsets", "200 × 20", partial(problems.dense, 200, 20),
        lambda X, y: str(serial.average(X, y).summary()),
        peers=(Rival("the fit alone", lambda X, y: serial.average(X, y).params, prints),),
        job=18, reach=1 / 1.5, goal=1 / 1.1,
    ),
]
# fmt: on
