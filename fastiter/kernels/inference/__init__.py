"""Weights, covariances and intervals."""
