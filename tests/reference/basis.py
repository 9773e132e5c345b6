"""Least squares in an orthonormal basis Q of the columns: triangular, or by the spectrum."""

from functools import cached_property

import numpy as np
import scipy.linalg

from .arrays import column, prepend, squares, times

# The Gram matrix keeps about ten digits up to this condition number.
GRAM_CONDITION = 1e6


class Basis:
    """z = Q′y, the RSS, and the matrix that turns z into coefficients in the user's units.

    The attributes whose names start with `full` have the intercept's coordinate in front.
    """

    def __init__(self, design, to_coef, z, rss, eigenvalues=None):
        self.design, self.z, self.rss, self.eigenvalues = design, z, rss, eigenvalues
        if to_coef is not None:
            self.to_coef = to_coef
        self.rank = z.shape[-1]
        self.df_resid = design.T - self.rank - design.intercept

    def without_df_from_copies(self):
        """Return self, with no residual degrees of freedom if only copies of rows gave them."""
        if self.rank + self.design.intercept >= self.design.distinct.T:
            self.df_resid = 0
        return self

    @cached_property
    def sigma2(self):
        return self.rss / self.df_resid if self.df_resid else self.rss * np.nan

    def coef(self, z):
        return times(z, self.to_coef.mT)

    @cached_property
    def Q(self):
        return self.design.X @ self.to_coef

    @cached_property
    def residuals(self):
        return self.design.y - times(self.z, self.Q.mT)

    @cached_property
    def full_z(self):
        design = self.design
        if not design.intercept:
            return self.z
        return prepend(design.y_mean * np.sqrt(design.total_weight), self.z)

    @cached_property
    def full_Q(self):
        design = self.design
        if not design.intercept:
            return self.Q
        return prepend(np.sqrt(design.weight / design.total_weight), self.Q)

    @cached_property
    def full_to_params(self):
        design = self.design
        if not design.intercept:
            return self.to_coef
        top = prepend(design.total_weight**-0.5, -times(design.x_mean, self.to_coef))
        return np.concatenate([top[..., None, :], prepend(0.0, self.to_coef)], axis=-2)


class WideBasis(Basis):
    """A spectrum found from XX′, where the p × r matrix is only formed if it is asked for."""

    def __init__(self, design, U, eigenvalues):
        z = times(design.y, U)
        super().__init__(design, None, z, np.zeros(z.shape[:-1]), eigenvalues)
        self.Q = U

    def coef(self, z):
        dual = times(z / self.eigenvalues, self.Q.mT)
        return times(dual, self.design.X) / self.design.scale**2

    @cached_property
    def to_coef(self):
        dual = self.Q / self.eigenvalues[..., None, :]
        return self.design.X.mT @ dual / column(self.design.scale**2)


def householder(design):
    """Return R of the working columns, Q′y and the RSS, without forming Q."""
    X, y, p = design.working, design.y, design.p
    responses = np.atleast_2d(y).T if X.ndim == 2 else column(y)
    factor = np.linalg.qr(np.concatenate([X, responses], axis=-1), mode="r")
    z = factor[..., :p, p:].mT.reshape(*y.shape[:-1], -1)
    rss = squares(factor[..., p:, p:].mT).reshape(y.shape[:-1])
    return factor[..., :p, :p], z, rss


def triangular_inverse(R):
    return scipy.linalg.lapack.dtrtri(R)[0] if R.ndim == 2 else np.linalg.inv(R)


def cholesky(gram):
    """Return R and its inverse, or None where the Gram matrix has lost too many digits."""
    try:
        R = np.linalg.cholesky(gram, upper=True)
    except np.linalg.LinAlgError:
        return None
    inverse = triangular_inverse(R)
    inflation = squares(inverse) * np.linalg.diagonal(gram)
    return (R, inverse) if inflation.max() < GRAM_CONDITION / 10 else None


def _from_cross_products(design, to_working, eigenvalues=None):
    to_coef = to_working / column(design.scale)
    z = times(times(design.y, design.X), to_coef)
    total = squares(design.y)
    basis = Basis(design, to_coef, z, total - squares(z), eigenvalues)
    if np.any(basis.rss * GRAM_CONDITION < total):
        basis.rss = squares(basis.residuals)
    return basis


def triangular(design):
    """Return the basis in which the first j columns span the first j coordinates, and R."""
    if factors := cholesky(design.gram):
        R, inverse = factors
        return _from_cross_products(design, inverse), R
    R, z, rss = householder(design)
    return Basis(design, triangular_inverse(R) / column(design.scale), z, rss), R


def spectrum(design):
    """Return the basis of singular vectors, with λ₁ first. A batch must have one rank."""
    rank = min(design.p, design.T - design.intercept)
    wide = rank < design.p
    eigenvalues, vectors = np.linalg.eigh(
        design.working @ design.working.mT if wide else design.gram
    )
    eigenvalues, vectors = np.flip(eigenvalues, -1)[..., :rank], np.flip(vectors, -1)[..., :rank]
    if np.all(eigenvalues[..., -1] * GRAM_CONDITION > eigenvalues[..., 0]):
        if wide:
            return WideBasis(design, vectors.copy(), eigenvalues)
        to_working = vectors / np.sqrt(eigenvalues)[..., None, :]
        return _from_cross_products(design, to_working, eigenvalues)

    R, z, rss = householder(design)
    U, s, Vt = np.linalg.svd(R, full_matrices=False)
    noise = max(design.T, design.p) * np.finfo(float).eps * s[..., :1]
    rank = min(rank, int((s > noise).sum(axis=-1).min()))
    z, s = times(z, U), s[..., :rank]
    to_coef = Vt[..., :rank, :].mT / s[..., None, :] / column(design.scale)
    return Basis(design, to_coef, z[..., :rank], rss + squares(z[..., rank:]), s**2)
