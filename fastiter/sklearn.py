"""The iteration estimator and the model average as scikit-learn estimators."""

import functools
import inspect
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
from .support.names import CovType, CriterionName, Family, Link, Rule, Solver

require("sklearn", "fastiter.sklearn", "scikit-learn")

from sklearn.base import (  # noqa: E402
    BaseEstimator,
    ClassifierMixin,
    MultiOutputMixin,
    RegressorMixin,
)
from sklearn.utils.multiclass import check_classification_targets, type_of_target  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["IterationRegressor", "ModelAverageClassifier", "ModelAverageRegressor"]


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


class _Adapter(BaseEstimator):  # type: ignore[misc]
    """Scikit-learn's conventions for input, around one call of a fitting function."""

    def _estimate(self, X: Any, y: Any, sample_weight: Any, cluster: Any) -> Fit:
        raise NotImplementedError

    def _check(self, X: Any, y: Any, sample_weight: Any, many: bool) -> tuple[Any, Any, Any]:
        """Validate the arguments of `fit`; y may have `many` columns."""
        if _is_clean(X, 2) and _is_clean(y, 1, 1 + many) and len(X) == len(y) > 1:
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            rules = {"accept_sparse": "csr", "multi_output": many, "ensure_min_samples": 2}
            X, y = validate_data(self, _unmasked(X), _unmasked(y), **rules)
            if hasattr(self, "feature_names_in_"):
                X = NamedMatrix(X, tuple(self.feature_names_in_))
        if np.isscalar(sample_weight):
            sample_weight = np.full(y.shape[0], sample_weight)
        elif sample_weight is not None:
            sample_weight = np.asarray(_unmasked(sample_weight))
        return X, y, sample_weight

    def _check_new(self, X: Any) -> Any:
        unnamed = hasattr(self, "result_") and not hasattr(self, "feature_names_in_")
        if unnamed and _is_clean(X, 2) and X.shape[1] == self.n_features_in_:
            return X
        check_is_fitted(self, "result_")
        return validate_data(self, _unmasked(X), accept_sparse="csr", reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class _Regressor(MultiOutputMixin, RegressorMixin, _Adapter):  # type: ignore[misc]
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
        X, y, sample_weight = self._check(X, y, sample_weight, True)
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
        X = self._check_new(X)
        return self.result_.predict(X).reshape(X.shape[0], *self.coef_.shape[:-1])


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
        n: float | Rule = "auto",
        *,
        step: float | None = None,
        solver: Solver = "auto",
        sigma2: float | None = None,
        scale: bool = True,
        always: Any = (),
        fit_intercept: bool = True,
        cov_type: CovType | None = None,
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
    """An average of linear or generalized linear models, as `fastiter.average` fits it.

    Parameters
    ----------
    models : Subsets, Nested, list of lists, or boolean matrix, optional
        The candidates; by default, all subsets. If X is a frame, they can name its columns.
    criterion, l2_ratio, penalty, sigma2, family, link, cov_type, lags, workers
        As for `fastiter.average`. With a family, `coef_` is on the scale of the link.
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
        criterion: CriterionName = "mmae",
        l2_ratio: float = 0.1,
        penalty: float | None = None,
        sigma2: float | None = None,
        family: Family = "gaussian",
        link: Link | None = None,
        fit_intercept: bool = True,
        cov_type: CovType | None = None,
        lags: int | None = None,
        workers: int = -1,
    ) -> None:
        self.models = models
        self.criterion = criterion
        self.l2_ratio = l2_ratio
        self.penalty = penalty
        self.sigma2 = sigma2
        self.family = family
        self.link = link
        self.fit_intercept = fit_intercept
        self.cov_type = cov_type
        self.lags = lags
        self.workers = workers

    def _estimate(self, X: Any, y: Any, sample_weight: Any, cluster: Any) -> Fit:
        return _average(self, X, y, sample_weight=sample_weight, cluster=cluster)


def _average(adapter: Any, X: Any, y: Any, **others: Any) -> Fit:
    """Average with an adapter's parameters, which are the function's but for two."""
    kind: type = type(adapter)
    settings = {name: getattr(adapter, name) for name in _parameters(kind)}
    models, intercept = settings.pop("models"), settings.pop("fit_intercept")
    models = subsets() if models is None else models
    return average(X, y, models=models, intercept=intercept, **settings, **others)


@functools.cache
def _parameters(kind: type) -> tuple[str, ...]:
    return tuple(inspect.signature(kind).parameters)


class ModelAverageClassifier(ClassifierMixin, _Adapter):  # type: ignore[misc]
    """An average of binomial models for two classes, as `fastiter.average` fits it.

    Parameters
    ----------
    models, fit_intercept
        As for `ModelAverageRegressor`.
    criterion, l2_ratio, penalty, link, cov_type, lags, workers
        As for `fastiter.average`.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, in order.
    coef_ : ndarray of shape (1, n_features)
        The averaged coefficients, for the second class.
    intercept_ : ndarray of shape (1,)
        The averaged intercept, or 0 if there is none.
    result_ : GLMAverageFit
        The underlying fit, with the weights, the importance and the intervals.
    n_features_in_, feature_names_in_
        As for `ModelAverageRegressor`.
    """

    def __init__(
        self,
        models: Any = None,
        *,
        criterion: CriterionName = "mmae",
        l2_ratio: float = 0.1,
        penalty: float | None = None,
        link: Link = "logit",
        fit_intercept: bool = True,
        cov_type: CovType | None = None,
        lags: int | None = None,
        workers: int = -1,
    ) -> None:
        self.models = models
        self.criterion = criterion
        self.l2_ratio = l2_ratio
        self.penalty = penalty
        self.link = link
        self.fit_intercept = fit_intercept
        self.cov_type = cov_type
        self.lags = lags
        self.workers = workers

    def fit(self, X: Any, y: Any, sample_weight: Any = None, cluster: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X, cluster
            As for the regressors.
        y : array_like of shape (n_samples,)
            Two labels.
        sample_weight : float or array_like of shape (n_samples,), optional
            Repeat counts: each multiplies its row's log-likelihood.

        Returns
        -------
        self
        """
        X, y, sample_weight = self._check(X, y, sample_weight, False)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if y.dtype.kind not in "biu" or self.classes_.size > 2:
            check_classification_targets(y)
        if self.classes_.size > 2:
            raise ValueError(
                "Only binary classification is supported. "
                f"The type of the target is {type_of_target(y)}."
            )
        if self.classes_.size < 2:
            raise ValueError("y has only one class, but a classifier needs two")
        others = {"family": "binomial", "sample_weight": sample_weight, "cluster": cluster}
        self.result_ = _average(self, X, codes.astype(np.float64), **others)
        self.coef_ = np.array(self.result_.coef, ndmin=2)
        self.intercept_ = np.array(self.result_.intercept, ndmin=1)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Average the candidates' probabilities of each class.

        Parameters
        ----------
        X : array_like, frame or sparse matrix of shape (n_samples, n_features)
            The predictors, in the order that `fit` saw.

        Returns
        -------
        ndarray of shape (n_samples, 2)
        """
        X = self._check_new(X)
        second = np.minimum(self.result_.predict(X), 1.0)
        return np.column_stack([1 - second, second])

    def predict(self, X: Any) -> Any:
        """Predict the likelier class.

        Parameters
        ----------
        X
            As for `predict_proba`.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        is_second = self.predict_proba(X)[:, 1] > 0.5
        return self.classes_[is_second.astype(np.intp)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
