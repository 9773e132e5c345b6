"""Importing the optional packages."""

import importlib
from typing import Any


def require(module: str, purpose: str, package: str | None = None) -> Any:
    """Import an optional module, or say in one line what to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        package = package or module.partition(".")[0]
        raise ImportError(f"{purpose} needs {package}: pip install {package}") from None
