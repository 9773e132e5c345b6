"""Least squares, ridge and the iteration estimator."""
