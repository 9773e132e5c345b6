"""Read a pytest-benchmark JSON file as one row for each case."""

from typing import NamedTuple

from .cases import CASES
from .cases.case import Case


class Result(NamedTuple):
    """Our fastest time, and the rivals' as multiples of it: above 1, fastiter is quicker."""

    case: Case
    seconds: float
    over_twin: float | None
    over_peer: float | None
    peer: str


def results(run):
    fastest = {
        (entry["params"]["name"], entry["params"]["side"]): entry["stats"]["min"]
        for entry in run["benchmarks"]
    }
    rows = []
    for name, case in CASES.items():
        seconds = fastest[name, "ours"]
        ratios = {
            side: fastest[name, side] / rival.share / seconds for side, rival in case.rivals.items()
        }
        over_twin = ratios.pop("twin", None)
        best = min(ratios, key=ratios.get, default=None)
        label = case.rivals[best].label if best else ""
        rows.append(Result(case, seconds, over_twin, ratios.get(best), label))
    return rows
