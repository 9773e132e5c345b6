"""Least squares, ridge and the iteration estimator, as filters on one spectrum."""
