"""The chart of the headline calls."""

from matplotlib.figure import Figure

from .markdown import ratio

MARKS = [
    ("against the peer", lambda job: job.over_peer, {"marker": "o", "color": "#0b6fb0"}),
    ("against the NumPy twin", lambda job: job.over_twin, {"marker": "D", "color": "#e08a1e"}),
]


def draw(jobs, path):
    figure = Figure(figsize=(10, 1.3 + 0.32 * len(jobs)), layout="constrained")
    axes = figure.subplots()
    for label, value, style in MARKS:
        points = [(value(job), row) for row, job in enumerate(jobs) if value(job)]
        axes.scatter(*zip(*points, strict=True), label=label, zorder=3, **style)
    axes.axvline(1, color="0.4", linewidth=1)
    axes.set(xscale="log", ylim=(len(jobs) - 0.5, -0.5))
    axes.set_xlabel("speed-up of fastiter (slower to the left of 1×)")
    axes.set_yticks(range(len(jobs)), [f"{job.case.name} ({job.case.size})" for job in jobs])
    axes.xaxis.set_major_formatter(lambda value, _: ratio(value))
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=len(MARKS), frameon=False)
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=130)
