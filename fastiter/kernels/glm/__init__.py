"""Generalized linear models: links, families, and Newton's method on their likelihood."""
