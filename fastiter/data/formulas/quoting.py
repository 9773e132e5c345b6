"""Names in backticks, which Python cannot parse and formulaic confuses inside calls."""

import keyword
import re

_STRING_OR_NAME = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`([^`]+)`""")
_STAND_IN = re.compile(r"_quoted_([0-9a-f]+)_")


def _stand_in(name: str) -> str:
    is_plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if is_plain else f" _quoted_{name.encode().hex()}_ "


def hide(text: str) -> str:
    """Replace each name in backticks by an identifier that spells it."""
    return _STRING_OR_NAME.sub(lambda found: _stand_in(found[1]) if found[1] else found[0], text)


def reveal(text: str, mark: str = "`") -> str:
    """Undo `hide`, with a mark on both sides of each name."""
    return _STAND_IN.sub(lambda found: f"{mark}{bytes.fromhex(found[1]).decode()}{mark}", text)


def as_factor(name: str) -> str:
    """Return a column's name as a factor. formulaic would take one called 1 for the intercept."""
    return "`1`" if name == "1" else name


def as_column(factor: str) -> str:
    """Undo `as_factor`."""
    return "1" if factor == "`1`" else factor
