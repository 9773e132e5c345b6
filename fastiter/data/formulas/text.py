"""Refusing numbers that are held as text, which would become a dummy for each value."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from .columns import factorised
from .steps import Step

# With any sign, currency, separators of thousands, decimal comma, exponent or per cent.
_NUMBER = re.compile(r"[<>]?\s*[-+−]?[$€£]?\s*(\d[\d,.']*|[.,]\d+)([eE][-+]?\d+)?\s*[%€]?")
_GAPS = {
    "",
    "-",
    "--",
    ".",
    "..",
    "?",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "nan",
    "null",
    "none",
    "missing",
}
_MEANT_FOR_TEXT = {
    *("C", "hashed", "astype", "to_numeric", "to_datetime", "str", "map", "apply", "replace"),
    *("isin", "groupby", "Categorical"),
}


def taken_as_they_are(step: Step) -> Iterator[str]:
    """Yield the columns that a step uses without converting them or declaring them categories."""
    if not step.source:
        yield step.text
    compares_text = step.action == "operator" and re.search(r"[=!]= '|' [=!]=", step.source)
    if step.action not in _MEANT_FOR_TEXT and not compares_text:
        for part in step.parts:
            yield from taken_as_they_are(part)


def refuse_numbers(values: Any, name: str) -> None:
    """Refuse text of which more than half, not counting marks for a gap, is numbers."""
    numbers, others, example = 0, 0, ""
    codes, levels = factorised(values)
    counts = np.bincount(codes + np.int64(1), minlength=len(levels) + 1)[1:]
    for value, count in zip(levels.tolist(), counts.tolist(), strict=True):
        text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
        if _NUMBER.fullmatch(text) and (text.count(".") < 2 or "," in text):  # not 1.2.2020
            numbers += count
            continue
        others += 0 if text.lower() in _GAPS else count
        example = example or f", and entries such as {value!r}"
    if numbers > others:
        raise TypeError(
            f"column {name!r} holds numbers as text{example}; convert it, as with "
            f'pd.to_numeric(..., errors="coerce"), or write C({name}) if they are categories'
        )
