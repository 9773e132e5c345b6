"""Families, the likelihood of their models, and the fit of a single one."""
