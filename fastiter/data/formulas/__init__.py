"""Formulas: formulaic parses them and codes their categories, and the rest is checked here.

These modules import pandas and formulaic, so the rest of the package imports them lazily.
"""
