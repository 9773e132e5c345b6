"""The iteration estimator and the model average as scikit-learn regressors."""

from typing import Any, Self

import numpy as np

from .averaging.entry import average
from .averaging.models import subsets
from .data.frames import series_name
from .data.reading import NamedMatrix
from .kernels.arrays import Floats
from .results.fit import Fit
from .shrinkage.iteration import iterate
from .support.extras import require

require("sklearn", "fastiter.sklearn", "scikit-learn")

from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["IterationRegressor", "ModelAverageRegressor"]


def _is_clean(array: Any, *axes: int) -> bool:
    """Return whether scikit-learn's validation, which outlasts a small fit, can be skipped."""
    return (
        type(array) is np.ndarray
        and array.dtype == np.float64
        and array.ndim in axes
        and array.size > 0
        and bool(np.isfinite(array).all())
    )


def _unmasked(array: Any) -> Any:
    """Turn masked entries into NaN; scikit-learn would use the values under the mask."""
    return array.astype(np.float64).filled(np.nan) if np.ma.is_masked(array) else array


class _Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Scikit-learn's conventions for input and output, around one call of a fitting function."""

    def _estimate(self, X: Any, y: Any, sample_weight: Any, cluster: Any) -> Fit:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, cluster: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array_like, frame or sparse matrix of shape (n_samples, n_features)
            The predictors.
        y : array_like of shape (n_samples,) or (n_samples, n_targets)
            The targets, each tuned on its own. One among several that cannot be fitted gives a
            warning and NaN.
        sample_weight : float or array_like of shape (n_samples,), optional
            Precision weights, not repeat counts: row i has variance σ²/wᵢ.
        cluster : array_like of shape (n_samples,), optional
            Labels of rows whose errors may be correlated, as for `fastiter.ols`.

        Returns
        -------
        self
        """
        response = series_name(y)
        if _is_clean(X, 2) and _is_clean(y, 1, 2) and len(X) == len(y) > 1:
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            rules = {"accept_sparse": "csr", "multi_output": True, "ensure_min_samples": 2}
            X, y = validate_data(self, _unmasked(X), _unmasked(y), **rules)
            if hasattr(self, "feature_names_in_"):
                X = NamedMatrix(X, tuple(self.feature_names_in_))
        if np.isscalar(sample_weight):
            sample_weight = np.full(y.shape[0], sample_weight)
        elif sample_weight is not None:
            sample_weight = np.asarray(_unmasked(sample_weight))
        named = y if response is None else {response: y}
        self.result_ = self._estimate(X, named, sample_weight, cluster)
        self.coef_, self.intercept_ = np.array(self.result_.coef), self.result_.intercept
        if y.ndim == 2:
            self.coef_, self.intercept_ = (
                np.atleast_2d(self.coef_),
                np.array(self.intercept_, ndmin=1),
            )
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the mean at new rows.

        Parameters
        ----------
        X : array_like, frame or sparse matrix of shape (n_samples, n_features)
            The predictors, in the order that `fit` saw.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            With as many axes as y had.
        """
        unnamed = hasattr(self, "result_") and not hasattr(self, "feature_names_in_")
        if not (unnamed and _is_clean(X, 2) and X.shape[1] == self.n_features_in_):
            check_is_fitted(self, "result_")
            X = validate_data(self, _unmasked(X), accept_sparse="csr", reset=False)
        return self.result_.predict(X).reshape(X.shape[0], *self.coef_.shape[:-1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class IterationRegressor(_Regressor):
    """Trenkler's iteration estimator, as `fastiter.iterate` fits it.

    Parameters
    ----------
    n : int or str, default "auto"
        The number of iterations, or the rule that chooses it.
    step : float, optional
        The `alpha` of `fastiter.iterate`. In scikit-learn that name means a penalty.
    solver, sigma2, scale, always, cov_type, lags, workers
        As for `fastiter.iterate`.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is not shrunk.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The coefficients.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept, or 0 if there is none.
    result_ : IterationFit or MatrixFreeFit
        The underlying fit, with the chosen `n`, the path and any intervals.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if X had them.
    """

    def __init__(
        self,
        n: float | str = "auto",
        *,
        step: float | None = None,
        solver: str = "auto",
        sigma2: float | None = None,
        scale: bool = True,
        always: Any = (),
        fit_intercept: bool = True,
        cov_type: str | None = None,
        lags: int | None = None,
        workers: int = -1,
    ) -> None:
        self.n = n
        self.step = step
        self.solver = solver
        self.sigma2 = sigma2
        self.scale = scale
        self.always = always
        self.fit_intercept = fit_intercept
        self.cov_type = cov_type
        self.lags = lags
        self.workers = workers

    def _estimate(self, X: Any, y: Any, sample_weight: Any, cluster: Any) -> Fit:
        return iterate(
            X,
            y,
            n=self.n,
            alpha=self.step,
            solver=self.solver,
            sigma2=self.sigma2,
            scale=self.scale,
            always=self.always,
            intercept=self.fit_intercept,
            sample_weight=sample_weight,
            cluster=cluster,
            cov_type=self.cov_type,
            lags=self.lags,
            workers=self.workers,
        )


class ModelAverageRegressor(_Regressor):
    """An average of least-squares fits, as `fastiter.average` fits it.

    Parameters
    ----------
    models : Subsets, Nested, list of lists, or boolean matrix, optional
        The candidates; by default, all subsets. If X is a frame, they can name its columns.
    criterion, l2_ratio, sigma2, cov_type, lags, workers
        As for `fastiter.average`.
    fit_intercept : bool, default True
        Whether every candidate has an intercept.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The averaged coefficients.
    intercept_ : float or ndarray of shape (n_targets,)
        The averaged intercept, or 0 if there is none.
    result_ : AverageFit
        The underlying fit, with the weights, the importance and the intervals.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        The columns' names, if X had them.
    """

    def __init__(
        self,
        models: Any = None,
        *,
        criterion: str = "mmae",
        l2_ratio: float = 0.1,
        sigma2: float | None = None,
        fit_intercept: bool = True,
        cov_type: str | None = None,
        lags: int | None = None,
        workers: int = -1,
    ) -> None:
        self.models = models
        self.criterion = criterion
        self.l2_ratio = l2_ratio
        self.sigma2 = sigma2
        self.fit_intercept = fit_intercept
        self.cov_type = cov_type
        self.lags = lags
        self.workers = workers

    def _estimate(self, X: Any, y: Any, sample_weight: Any, cluster: Any) -> Fit:
        return average(
            X,
            y,
            models=subsets() if self.models is None else self.models,
            criterion=self.criterion,
            l2_ratio=self.l2_ratio,
            sigma2=self.sigma2,
            intercept=self.fit_intercept,
            sample_weight=sample_weight,
            cluster=cluster,
            cov_type=self.cov_type,
            lags=self.lags,
            workers=self.workers,
        )
