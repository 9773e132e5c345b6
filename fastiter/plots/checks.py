"""Checks that a picture was given the kind of fit that it draws."""

from typing import Any


def check_fit(fit: object, kinds: Any, source: str) -> None:
    """Refuse anything but a result of the function named `source`."""
    if not isinstance(fit, kinds):
        raise TypeError(f"fit must be the result of {source}, not {type(fit).__name__}")


def check_single_fit(fit: Any, kinds: Any, source: str) -> None:
    """Refuse a batch too."""
    check_fit(fit, kinds, source)
    if fit.params.ndim > 1:
        raise ValueError(f"fit must be a single fit, not a batch of {len(fit.params)}")
