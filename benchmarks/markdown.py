"""Figures and tables as Markdown."""


def table(header, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def figure(value):
    """Give three significant digits, and never an exponent."""
    return f"{float(f'{value:.3g}'):,.10g}"


def ratio(value):
    return "" if value is None else f"{figure(value)}×"


def duration(seconds):
    if seconds < 1e-3:
        return f"{figure(seconds * 1e6)} µs"
    return f"{figure(seconds * 1e3)} ms" if seconds < 1 else f"{figure(seconds)} s"


def megabytes(count):
    return f"{figure(round(count / 1e6, 1))} MB"
