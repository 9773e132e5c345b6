"""Measures of accuracy, which the tests assert and the manual tabulates."""
